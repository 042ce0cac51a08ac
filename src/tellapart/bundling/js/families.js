// How responses scatter about a model's prediction. A datum has a point `x`, and `sums` over its
// trials there. Its log likelihood is the sum of each of those times the family's `term` for it.

/** Keeps the chances on a grid from all being 0. */
const LEAST_LOG_DENSITY = -200;
/** A chance this near to 1 keeps under seven digits of its complement. */
const LOG_FEW_DIGITS = Math.log(1e-9);

/** Each family adds `canBe`, `sums`, `term` and `sample`. */
class Family {
  /** Whether a response is one count for all of a point's trials. */
  isCount = false;
  /** How many responses one trial can give. If finite, a prediction is the chance of each. */
  outcomes = Infinity;

  /** How many uniform numbers `sample` takes. */
  get draws() {
    return 2;
  }

  /** An array for each part of the prediction, with a value for each point of the posterior. */
  predict(model, x, { theta, count }) {
    const prediction = model.predict(x, theta, count);
    if (!prediction) throw new Error(`model ${model.name} raises an error at ${x}`);
    return prediction;
  }

  /** A response as a data file holds it. */
  written(response) {
    return response;
  }

  datum(x, trials, [response]) {
    return { x, sums: this.sums(response, trials) };
  }

  /** A function that gives each term of a datum at `x`. */
  termsAt(model, x, points) {
    const prediction = this.predict(model, x, points);
    return (index) => this.term(prediction, index);
  }

  addLogLikelihood(logWeight, model, points, { x, sums }) {
    const term = this.termsAt(model, x, points);
    sums.forEach((value, index) => value && addScaled(logWeight, value, term(index)));
    if (!(sum(logWeight) < Infinity)) {
      throw new Error(`model ${model.name} did not return ${study.response.expects} at ${x}`);
    }
  }
}

class Categorical extends Family {
  outcomes = study.response.categories?.length;

  get draws() {
    return study.trials === 1 ? 1 : this.outcomes - 1;
  }

  written(response) {
    return study.response.categories?.find((each) => String(each) === response) ?? response;
  }

  canBe([response]) {
    return study.response.categories.includes(response);
  }

  sums(response, trials) {
    return study.response.categories.map((category) => trials * (category === response));
  }

  term(chances, outcome) {
    return logs(chances[outcome]);
  }

  /** The sums of a simulated person, who has the posterior's point `i`. */
  sample(chances, i, trials, uniforms) {
    const counts = new Array(this.outcomes).fill(0);
    if (trials === 1) {
      let below = 0;
      const outcome = chances.findIndex((chance) => (below += chance[i]) >= uniforms[0]);
      counts[outcome < 0 ? this.outcomes - 1 : outcome] = 1;
      return counts;
    }
    let left = trials;
    let rest = 1;
    for (let outcome = 0; outcome < this.outcomes - 1 && left; outcome++) {
      counts[outcome] = binomialQuantile(
        uniforms[outcome],
        left,
        Math.min(chances[outcome][i] / rest, 1),
      );
      left -= counts[outcome];
      rest -= chances[outcome][i];
    }
    counts[this.outcomes - 1] = left;
    return counts;
  }
}

class Binomial extends Categorical {
  isCount = true;
  outcomes = 2;

  predict(model, x, points) {
    const [hit] = super.predict(model, x, points);
    const miss = new Float64Array(hit.length);
    for (let i = 0; i < hit.length; i++) miss[i] = 1 - hit[i];
    return [hit, miss];
  }

  /** Where a chance has lost its digits, the log odds stand in for its log. */
  termsAt(model, x, points) {
    const terms = super.termsAt(model, x, points);
    return (isMiss) => {
      const term = terms(isMiss);
      if (!model.logOdds || !term.some((each) => each < LOG_FEW_DIGITS)) return term;
      const [odds] = model.logOdds(x, points.theta, points.count);
      return term.map((each, i) => (each < LOG_FEW_DIGITS ? (isMiss ? -odds[i] : odds[i]) : each));
    };
  }

  canBe([response], trials) {
    return Number.isInteger(response) && response >= 0 && response <= trials;
  }

  sums(response, trials) {
    return [response, trials - response];
  }
}

/** A model gives a log density. To score designs, a grid of responses stands in as categories. */
class Density extends Categorical {
  outcomes = study.response.nodes.length;

  predict(model, x, points) {
    const { nodes, logWidths } = study.response;
    const chances = nodes.map((y) => super.predict(model, [...x, ...y], points)[0]);
    const totals = new Float64Array(points.count);
    chances.forEach((chance, outcome) => {
      for (let i = 0; i < chance.length; i++) {
        chance[i] = exp(Math.max(chance[i], LEAST_LOG_DENSITY) + logWidths[outcome]);
        totals[i] += chance[i];
      }
    });
    for (const chance of chances) for (let i = 0; i < chance.length; i++) chance[i] /= totals[i];
    return chances;
  }

  canBe(measures) {
    return study.response.supports.every(({ low, high, listed }, m) => {
      const value = measures[m];
      return listed.length
        ? listed.includes(value)
        : Number.isFinite(value) && value >= low && value <= high;
    });
  }

  datum(x, trials, measures) {
    return { x: [...x, ...measures], sums: [trials] };
  }

  termsAt(model, x, points) {
    return () => super.predict(model, x, points)[0];
  }
}

class Poisson extends Family {
  isCount = true;

  canBe([response]) {
    return Number.isInteger(response) && response >= 0 && response <= 1e12;
  }

  /** The last is the part of the log likelihood that no model affects. */
  sums(response, trials) {
    return [response, trials, response * Math.log(trials) - gammaln(response + 1)];
  }

  term([mean], index) {
    return index === 0 ? logs(mean) : mean.map((each) => (index === 1 ? -each : 1));
  }

  sample([mean], i, trials, [u]) {
    const rate = trials * mean[i];
    const logChance = (count) => count * Math.log(rate) - rate - gammaln(count + 1);
    return [rate ? countQuantile(u, rate, rate, logChance) : 0, trials];
  }
}

class Normal extends Family {
  canBe([response]) {
    return typeof response === "number" && Math.abs(response) < 1e100;
  }

  sums(response) {
    return [response * response, response, 1];
  }

  term([mean, sd], index) {
    const term = new Float64Array(mean.length);
    for (let i = 0; i < term.length; i++) {
      const precision = 1 / (sd[i] * sd[i]);
      if (index === 0) term[i] = -precision / 2;
      else if (index === 1) term[i] = precision * mean[i];
      else term[i] = (-precision * mean[i] * mean[i]) / 2 - Math.log(sd[i]) - LOG_ROOT_2PI;
    }
    return term;
  }

  sample([mean, sd], i, trials, [u, v]) {
    const total = trials * mean[i] + sd[i] * Math.sqrt(trials) * ndtri(u);
    let scatter = 0;
    if (trials > 1) {
      const variance = 2 / (9 * (trials - 1)); // Wilson and Hilferty's (1931) chi-square.
      scatter = (trials - 1) * Math.max(1 - variance + Math.sqrt(variance) * ndtri(v), 0) ** 3;
    }
    return [(total * total) / trials + sd[i] * sd[i] * scatter, total, trials];
  }
}

/** Past this variance, a simulated count is drawn as if it were normal. */
const NEARLY_NORMAL = 50;

function countQuantile(u, mean, variance, logChance) {
  const sd = Math.sqrt(variance);
  if (variance > NEARLY_NORMAL) return Math.round(mean + sd * ndtri(u));
  let count = Math.max(Math.floor(mean - 6 * sd - 6), 0);
  for (let below = 0; count < mean + 6 * sd + 6; count++) {
    if ((below += exp(logChance(count))) >= u) break;
  }
  return count;
}

function binomialQuantile(u, trials, p) {
  if (trials === 1 || p === 0 || p === 1) return u > 1 - p ? trials : 0;
  const logChance = (hits) =>
    logOrders([hits, trials - hits]) + hits * Math.log(p) + (trials - hits) * Math.log1p(-p);
  return Math.min(countQuantile(u, trials * p, trials * p * (1 - p), logChance), trials);
}

/** The log of the number of sequences that have these counts. */
const logOrders = (counts) => gammaln(sum(counts) + 1) - sum(counts.map((n) => gammaln(n + 1)));

const FAMILIES = {
  binomial: Binomial,
  categorical: Categorical,
  density: Density,
  normal: Normal,
  poisson: Poisson,
};
const family = new FAMILIES[study.response.name]();
