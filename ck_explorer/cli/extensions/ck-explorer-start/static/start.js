// JupyterLab has no setting that runs a cell on opening, so `ck-explorer lab` loads this extension.
// It is small enough to be written as the module container that a build would produce.
(() => {
  // Only this very code runs unasked. A cell that somebody has edited does not.
  const EXPLORER =
    "%load_ext ck_explorer import ck_explorer as ckx explorer = ckx.explore() explorer";
  const code = (cell) =>
    cell.sharedModel.getSource().replace(/#.*/g, "").trim().replace(/\s+/g, " ");

  async function open(app, panel) {
    if (!panel?.sessionContext) return;
    await panel.context.ready;
    await panel.sessionContext.ready;
    const cells = Array.from(panel.content.model?.cells ?? []);
    const first = cells.findIndex((cell) => cell.type === "code");
    if (first < 0 || code(cells[first]) !== EXPLORER || app.shell.currentWidget !== panel) return;
    // The cell runs once for each kernel, so that reloading the page keeps the explorer as the user left it.
    const kernel = panel.sessionContext.session?.kernel?.id;
    const key = `ck-explorer-start:${panel.context.path}`;
    if (!kernel || localStorage.getItem(key) === kernel) return;
    localStorage.setItem(key, kernel);
    if (!app.shell.leftCollapsed) void app.commands.execute("application:toggle-left-area");
    panel.content.activeCellIndex = first;
    await app.commands.execute("notebook:run-cell");
  }

  // A restored workspace can have another notebook in front, so each that comes forward is looked at.
  async function start(app) {
    await app.restored;
    app.shell.currentChanged.connect(() => void open(app, app.shell.currentWidget));
    await open(app, app.shell.currentWidget);
  }

  const plugin = {
    id: "ck-explorer-start:plugin",
    autoStart: true,
    activate: (app) => void start(app),
  };
  (window._JUPYTERLAB ??= {})["ck-explorer-start"] = {
    init: () => {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
