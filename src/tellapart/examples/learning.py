"""Q-learning in which every value drifts back to where it started."""

import tellapart as ta


def choose(values, beta):
    return ta.softmax(beta * values)


def update(values, choice, reward, alpha, decay):
    values += decay * (0.5 - values)
    values[choice] += alpha * (reward - values[choice])


forgetful = ta.Learner(start={"values": 0.5}, choose=choose, update=update)
