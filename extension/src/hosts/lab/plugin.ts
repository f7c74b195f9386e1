/** Ties explorers to their cells: marks in the editor, and the panel beside the notebook. */
import styles from "text:lab-styles";
import {
  ILabShell,
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { ICommandPalette, WidgetTracker } from "@jupyterlab/apputils";
import type { CodeCell } from "@jupyterlab/cells";
import { INotebookTracker, type NotebookPanel } from "@jupyterlab/notebook";
import { ExploredCell, payloadsOf, type Workspace } from "./cell";
import { ReportOutput } from "./output";
import { BesidePanel, PANEL_CLASS } from "./panel";
import { loadViewer } from "./viewer";

const OPEN = "jitscope:open-beside";
const RESTORE = "jitscope:restore-beside";
const RUN = "jitscope:run-followed-cell";
const SAVE = "jitscope:save-followed-notebook";

type CellOf = (notebook: NotebookPanel, id: string) => ExploredCell;

const codeCells = ({ content }: NotebookPanel) =>
  content.widgets.filter((cell): cell is CodeCell => cell.model.type === "code");

class Panels implements Workspace {
  readonly shell: ILabShell;
  readonly tracker = new WidgetTracker<BesidePanel>({ namespace: "jitscope-beside" });

  constructor(shell: ILabShell) {
    this.shell = shell;
  }

  async open(cell: ExploredCell, position: number): Promise<void> {
    const panel = await this.add(cell, position);
    if (!panel) return;
    this.shell.activateById(panel.id);
    // The output has folded to one line, which may have left the cell out of sight.
    cell.scrollTo();
  }

  /** A cell has one panel at most. A notebook's second panel is a tab next to its first. */
  async add(cell: ExploredCell, position: number): Promise<BesidePanel | undefined> {
    const viewer = await loadViewer();
    if (cell.notebook.isDisposed) return undefined;
    if (cell.panel?.position === position) return cell.panel;
    cell.panel?.dispose();
    const sibling = this.tracker.find((each) => each.cell.notebook === cell.notebook);
    const panel = new BesidePanel(viewer, cell, position);
    const mode = sibling ? "tab-after" : "split-right";
    this.shell.add(panel, "main", { mode, ref: (sibling ?? cell.notebook).id, activate: false });
    const onRename = () => void this.tracker.save(panel);
    cell.notebook.context.pathChanged.connect(onRename, panel);
    await this.tracker.add(panel);
    return panel;
  }
}

function addCommands(
  { commands }: JupyterFrontEnd,
  notebooks: INotebookTracker,
  panels: Panels,
  cellOf: CellOf,
): void {
  function activeCell(): [NotebookPanel, CodeCell] | undefined {
    const notebook = notebooks.currentWidget;
    const cell = notebook && codeCells(notebook).find((each) => each === notebooks.activeCell);
    if (!cell) return undefined;
    const willReport = /^\s*%%?jit\b/m.test(cell.model.sharedModel.getSource());
    return willReport || payloadsOf(cell.model).length ? [notebook, cell] : undefined;
  }
  commands.addCommand(OPEN, {
    label: "Open the jitscope Explorer Beside the Notebook",
    isEnabled: () => !!activeCell(),
    async execute() {
      const [notebook, widget] = activeCell() ?? [];
      const cell = notebook && widget && cellOf(notebook, widget.model.id);
      if (cell) await panels.open(cell, cell.panel?.position ?? 0);
    },
  });
  commands.addCommand(RESTORE, {
    async execute({ path, cell: id, position }) {
      const notebook = notebooks.find(({ context }) => context.path === path);
      if (!notebook) throw new Error(`${path} is not open`);
      const cell = cellOf(notebook, String(id));
      const panel = await panels.add(cell, Number(position));
      // The cell may never have been saved. The rest of the layout must not wait to find out.
      void notebook.context.ready.then(() => {
        if (!codeCells(notebook).some(({ model }) => model.id === id)) panel?.dispose();
        cell.refresh();
      });
    },
  });

  // The notebook's own bindings for these keys do not reach into a panel.
  const followed = () => panels.tracker.find(({ node }) => node.matches(":focus-within"))?.cell;
  commands.addCommand(RUN, { execute: () => followed()?.run() });
  commands.addCommand(SAVE, { execute: () => followed()?.notebook.context.save() });
  const bindings = { "Shift Enter": RUN, "Accel Enter": RUN, "Accel S": SAVE };
  for (const [key, command] of Object.entries(bindings)) {
    commands.addKeyBinding({ command, keys: [key], selector: `.${PANEL_CLASS}` });
  }
}

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker | null,
  shell: ILabShell | null,
  restorer: ILayoutRestorer | null,
  palette: ICommandPalette | null,
): void {
  if (!notebooks) return;
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(styles);
  document.adoptedStyleSheets.push(sheet);

  const panels = shell ? new Panels(shell) : undefined;
  const known = new WeakMap<NotebookPanel, Map<string, ExploredCell>>();
  const cellOf: CellOf = (notebook, id) => {
    const cells = known.get(notebook) ?? new Map<string, ExploredCell>();
    const cell = cells.get(id) ?? new ExploredCell(notebook, id, panels);
    known.set(notebook, cells.set(id, cell));
    return cell;
  };
  // A cell that is out of sight is not yet the parent of its output area, so search from above.
  ReportOutput.ownerOf = (output) => {
    const holds = ({ outputArea }: CodeCell) => outputArea === output.parent?.parent;
    const notebook = notebooks.find((each) => codeCells(each).some(holds));
    const cell = notebook && codeCells(notebook).find(holds);
    return cell && cellOf(notebook, cell.model.id);
  };
  if (!panels) return;

  addCommands(app, notebooks, panels, cellOf);
  palette?.addItem({ command: OPEN, category: "jitscope" });
  void restorer?.restore(panels.tracker, {
    command: RESTORE,
    args: ({ cell, position }) => ({ path: cell.notebook.context.path, cell: cell.id, position }),
    name: ({ cell }) => `${cell.notebook.context.path}:${cell.id}`,
    when: notebooks.restored,
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "jitscope:notebook",
  description: "Links the explorer to its cell's editor, and opens it beside the notebook.",
  autoStart: true,
  // Notebook 7 has no shell to split, and no notebooks on its page of files.
  optional: [INotebookTracker, ILabShell, ILayoutRestorer, ICommandPalette],
  activate,
};

export default plugin;
