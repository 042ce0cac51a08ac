// The browser's side of `tellapart serve`. It defines one name, `tellapart`.
var tellapart = (() => {
  "use strict";
  const home = document.currentScript?.src;
  const TIMEOUT_MS = 30_000;

  /** `status` is the HTTP status, or 0 if no reply came. */
  class ServerError extends Error {
    constructor(message, status) {
      super(message);
      this.status = status;
    }

    get mayPass() {
      return [0, 408, 429].includes(this.status) || this.status >= 500;
    }
  }

  async function attempt(url, request) {
    let reply, text;
    try {
      reply = await fetch(url, { ...request, signal: AbortSignal.timeout(TIMEOUT_MS) });
      text = await reply.text();
    } catch {
      const causes = `It is down, or was started without --origin ${location.origin}`;
      throw new ServerError(`No reply from ${url.origin}. ${causes}`, 0);
    }
    // A proxy's own errors are not JSON.
    if (!reply.headers.get("Content-Type")?.includes("json")) {
      throw new ServerError(`${url} answered ${reply.status} without JSON`, reply.status);
    }
    if (!reply.ok) throw new ServerError(JSON.parse(text).error, reply.status);
    return JSON.parse(text);
  }

  /** JSON would turn NaN and undefined into null, which means a missed trial. */
  function strictly(key, value) {
    if (value === undefined || (typeof value === "number" && !Number.isFinite(value))) {
      throw new TypeError(`${key} is ${value}; give a number, or null for a missed trial`);
    }
    return value;
  }

  /** Has the `design` to show next, and `participant`, `steps`, `trials`, `done`, `stopped_by`. */
  class Session {
    #server;
    #options;
    #key;
    #saved;

    static async start({ server = home, participant = null, patience = 300, onRetry } = {}) {
      const session = new Session();
      session.#server = new URL(server === home ? "." : server.replace(/\/?$/, "/"), home);
      session.#options = { patience, onRetry };
      session.#key = JSON.stringify(["tellapart", session.#server, participant]);
      session.#saved = JSON.parse(localStorage.getItem(session.#key)) ?? {};
      await session.#join(participant);
      if (session.#saved.pending) await session.#deliver();
      return session;
    }

    /** Resolves once the step is on the server's disk, and `design` is the next one. */
    async tell(design, response) {
      const pending = JSON.stringify({ step: this.steps + 1, design, response }, strictly);
      if ((this.#saved.pending ?? pending) !== pending) {
        throw new Error("The last step has not been delivered; await each tell");
      }
      this.#save({ ...this.#saved, pending });
      await this.#deliver();
    }

    /** Model probabilities and parameter estimates. */
    results() {
      return this.#call("GET", "session/results");
    }

    /** Lets the next person at this computer start afresh. This session cannot then be resumed. */
    forget() {
      localStorage.removeItem(this.#key);
    }

    async #join(participant) {
      // The id is saved before it is used, so a lost reply never makes a second session.
      for (let tries = 1; ; tries++) {
        if (!this.#saved.id) this.#save(await this.#call("POST", "ids"));
        try {
          Object.assign(this, await this.#call("PUT", "session", JSON.stringify({ participant })));
          return;
        } catch (error) {
          // An id that was never used lapses with a restart. An undelivered step is never dropped.
          if (error.status !== 401 || this.#saved.pending || tries === 3) throw error;
          this.#saved = {};
        }
      }
    }

    async #deliver() {
      const { id, pending } = this.#saved;
      try {
        Object.assign(this, await this.#call("POST", "session/steps", pending));
      } catch (error) {
        if ([400, 409, 413].includes(error.status)) this.#save({ id });
        throw error;
      }
      this.#save({ id });
    }

    async #call(method, path, body) {
      const headers = { "Content-Type": "application/json" };
      if (this.#saved.id) headers.Authorization = `Bearer ${this.#saved.id}`;
      const deadline = Date.now() + 1000 * this.#options.patience;
      for (let pause = 200; ; pause = Math.min(2 * pause, 5000)) {
        try {
          return await attempt(new URL(path, this.#server), { method, headers, body });
        } catch (error) {
          if (!error.mayPass || Date.now() >= deadline) throw error;
          this.#options.onRetry?.(error);
        }
        // Jitter keeps everyone from returning at once after a restart.
        await new Promise((resume) => setTimeout(resume, pause * (0.5 + Math.random())));
      }
    }

    #save(saved) {
      localStorage.setItem(this.#key, JSON.stringify(saved));
      this.#saved = saved;
    }
  }

  return { start: Session.start };
})();
