// Choices between money now and later, for the bundled study `discounting`. See docs/serving.md.

const jsPsych = initJsPsych({ display_element: "experiment" });
const notify = (text) => (document.getElementById("notice").textContent = text);
const offer = (amount, days) =>
  `$${amount} ${days === 0 ? "today" : days === 1 ? "tomorrow" : `in ${days} days`}`;
const screen = (stimulus, choices) => ({ type: jsPsychHtmlButtonResponse, stimulus, choices });

async function main() {
  if (!window.tellapart) throw new Error("The server cannot be reached");
  const session = await tellapart.start({
    participant: new URLSearchParams(location.search).get("participant"),
    onRetry: (error) => {
      console.warn(error.message);
      notify("Reconnecting. Your answers are safe.");
    },
  });
  notify("");

  const welcome = screen(
    () =>
      session.steps
        ? "<p>Welcome back. You will carry on where you left off.</p>"
        : "<p>You will choose between amounts of money at different times.</p>" +
          "<p>There are no right or wrong answers.</p>",
    ["Begin"],
  );
  let sides;
  const choice = {
    ...screen("<p>Which would you rather have?</p>", () => {
      const { sooner, sooner_delay, later, later_delay } = session.design;
      const offers = [offer(sooner, sooner_delay), offer(later, later_delay)];
      sides = jsPsych.randomization.shuffle([0, 1]);
      return sides.map((side) => offers[side]);
    }),
    // jsPsych waits for this, so the next trial has the next design. 1 is the later reward.
    on_finish: async (data) => {
      await session.tell(session.design, sides[data.response]);
      notify("");
    },
    post_trial_gap: 200,
  };
  const running = () => !session.done;
  await jsPsych.run([
    {
      timeline: [welcome, { timeline: [choice], loop_function: running }],
      conditional_function: running,
    },
    screen("<p>Thank you. Your answers are saved, and you may close this page.</p>", []),
  ]);
}

main().catch((error) => notify(`${error.message}. Reload this page to try again.`));
