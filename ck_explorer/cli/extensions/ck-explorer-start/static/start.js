// JupyterLab has no setting that runs a cell on opening, so `ck-explorer lab` loads this extension.
// It is small enough to be written as the module container that a build would produce.
(() => {
  // Only this very code runs unasked. A cell that somebody has edited does not.
  const EXPLORER = "%load_ext ck_explorer import ck_explorer as ckx explorer = ckx.explore() explorer";
  const code = (cell) => cell.sharedModel.getSource().replace(/^#.*/gm, "").trim().split(/\s+/).join(" ");

  async function start(app) {
    await app.restored;
    if (!app.shell.currentWidget?.sessionContext) {
      await new Promise((opened) =>
        app.shell.currentChanged.connect(() => app.shell.currentWidget?.sessionContext && opened()),
      );
    }
    const panel = app.shell.currentWidget;
    await panel.context.ready;
    await panel.sessionContext.ready;
    const first = panel.content.model?.cells?.get(0);
    if (first?.type !== "code" || code(first) !== EXPLORER || app.shell.currentWidget !== panel) return;
    // Once a kernel, so that reloading the page keeps the explorer as the user left it.
    const kernel = panel.sessionContext.session?.kernel?.id;
    if (!kernel || localStorage.getItem("ck-explorer-start") === kernel) return;
    localStorage.setItem("ck-explorer-start", kernel);
    if (!app.shell.leftCollapsed) await app.commands.execute("application:toggle-left-area");
    panel.content.activeCellIndex = 0;
    await app.commands.execute("notebook:run-cell");
  }

  const plugin = { id: "ck-explorer-start:plugin", autoStart: true, activate: (app) => void start(app) };
  (window._JUPYTERLAB ??= {})["ck-explorer-start"] = {
    init: () => {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
