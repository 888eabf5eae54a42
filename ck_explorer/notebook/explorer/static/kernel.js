// Sends requests to the kernel, and stops the controls once the kernel has gone.
//
// An action changes the explorer's state. A query only fetches something, such as the charts.

import { createNotice } from "./notice.js";

const PATIENCE_MS = 8000;
const ENDED_STATUSES = ["restarting", "autorestarting", "dead"];
const LOST = "The kernel has restarted or stopped. Run this cell again.";
const SLOW = "The explorer is waiting for the kernel. If that has restarted, run this cell again.";

/** `onRefusal` is called to put back a control whose change the kernel did not accept. */
export function connect(channel, root, onRefusal) {
  const { element: notice, tell } = createNotice(root);
  const pendingRequests = new Map();
  const actionListeners = [];
  let isLost = false;

  function lose() {
    isLost = true;
    tell(LOST, "lost");
    for (const part of root.children) part.inert = part !== notice;
    for (const ticket of pendingRequests.keys()) receive({ ticket, error: LOST });
  }

  function watchStatus(_, status) {
    if (ENDED_STATUSES.includes(status)) lose();
  }

  function receive({ ticket, error, warning }, buffers) {
    const request = pendingRequests.get(ticket);
    if (!request) return; // Every view of one explorer hears every reply.
    pendingRequests.delete(ticket);
    clearTimeout(request.timer);
    root.setAttribute("aria-busy", pendingRequests.size > 0);
    if (error) {
      tell(error, "error");
    } else if (warning) {
      tell(warning, "warning");
    } else if (notice.dataset.kind === "slow") {
      tell("");
    }
    request.resolve(error ? null : (buffers?.[0] ?? true));
  }

  /** Resolves to the reply's bytes, to true if it has none, or to null after an error. */
  function request(name, args = {}) {
    if (isLost) return Promise.resolve(null);
    const ticket = Math.random().toString(36);
    const timer = setTimeout(() => notice.hidden && tell(SLOW, "slow"), PATIENCE_MS);
    root.setAttribute("aria-busy", true);
    return new Promise((resolve) => {
      pendingRequests.set(ticket, { resolve, timer });
      channel.send({ ticket, name, arguments: args });
    });
  }

  /** Resolves to the parsed reply of a query, or to null after an error. */
  async function query(name, args) {
    const bytes = await request(name, args);
    return bytes && JSON.parse(new TextDecoder().decode(bytes));
  }

  async function act(name, args) {
    tell("");
    for (const listener of actionListeners) listener(name);
    const reply = await request(name, args);
    if (!reply) onRefusal();
    return reply;
  }

  /**
   * Keeps `draw` supplied with the reply to a query. The returned function takes the screen's
   * revision numbers. If that of `name` has changed, it returns true and asks again after `delay`.
   */
  function follow(name, delay, draw) {
    let wantedRevision;
    let timer;
    let isFetching = false;
    async function fetchLatest() {
      if (isFetching) return;
      isFetching = true;
      const revision = wantedRevision;
      try {
        const content = await query(name);
        if (content && revision === wantedRevision) await draw(content);
      } catch (error) {
        tell(`The ${name} could not be drawn: ${error.message}`, "error");
      }
      isFetching = false;
      if (revision !== wantedRevision) fetchLatest();
    }
    return (revisions) => {
      if (revisions[name] === wantedRevision) return false;
      const isFirst = wantedRevision === undefined;
      wantedRevision = revisions[name];
      clearTimeout(timer);
      if (isFirst || !delay) {
        fetchLatest();
      } else {
        timer = setTimeout(fetchLatest, delay);
      }
      return true;
    };
  }

  const connection = channel.widget_manager.kernel;
  connection?.statusChanged.connect(watchStatus);
  connection?.disposed.connect(lose);
  channel.on("msg:custom", receive);
  function close() {
    connection?.statusChanged.disconnect(watchStatus);
    connection?.disposed.disconnect(lose);
    channel.off("msg:custom", receive);
  }

  const beforeAction = (listener) => actionListeners.push(listener);
  return { notice, tell, request, query, act, beforeAction, follow, close };
}
