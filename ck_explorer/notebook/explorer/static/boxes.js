// Keeps a text box honest: its text never looks as if it were in force unless it is.
//
// A box is "settled" while it shows the value in force, "typed" once the user edits it, "sent" while
// the kernel considers the text, and "refused" if the text was invalid. The style sheet marks these.

const DISCARDING_ACTIONS = ["reset", "undo"];

/**
 * Tracks the state of `input`. `submit` sends its text, and resolves to whether the kernel took it.
 * Before any other action, typed text is sent, and refused text gives way to the value in force.
 */
export function trackBox(kernel, input, submit) {
  let valueInForce = "";
  let latestSubmission = 0;
  const is = (state) => input.dataset.state === state;

  function enter(state) {
    input.dataset.state = state;
    input.setAttribute("aria-invalid", state === "refused");
    if (state === "settled" && input.value.trim() !== valueInForce) input.value = valueInForce;
  }

  async function commit() {
    enter("sent");
    latestSubmission += 1;
    const submission = latestSubmission;
    const wasTaken = await submit();
    if (is("sent") && submission === latestSubmission) enter(wasTaken ? "settled" : "refused");
  }

  function commitIfTyped() {
    if (is("typed")) commit();
  }

  function update(value) {
    const isNewValue = String(value) !== valueInForce;
    valueInForce = String(value);
    const isInUse = is("sent") || (is("typed") && document.activeElement === input);
    if (isNewValue && !isInUse) enter("settled");
  }

  enter("settled");
  input.addEventListener("input", () => enter("typed"));
  kernel.beforeAction((action) => {
    if (is("refused") || DISCARDING_ACTIONS.includes(action)) {
      enter("settled");
    } else {
      commitIfTyped();
    }
  });
  return { commit, commitIfTyped, update };
}
