/** The viewer's entry point. It knows no host: see hosts/ for the three that call it. */
import styles from "text:styles";
import { effect, signal, untracked } from "@preact/signals";
import { render } from "preact";
import { layoutWorker } from "./graph/layout";
import { openPayload } from "./report/payload";
import { ReportError } from "./report/reader";
import { offlinePage, type PageParts } from "./share/page";
import { Explorer } from "./shell/Explorer";
import { parseSelection, type Selection, sameSelection } from "./state/selection";
import { type Request, Store, StoreContext } from "./state/store";
import { Empty } from "./ui/blocks";

export interface Options {
  /** Take the height of the window. */
  fill?: boolean;
  /** The notebook or page that holds the report, for messages about damage. */
  file?: string;
  /** With this, the save menu offers the offline page. */
  pageParts?(): Promise<PageParts>;
}

export interface View {
  /** Shows a newer report of the same capture, and keeps the selection. */
  update(payload: unknown): Promise<void>;
  /** Takes a selection as plain data. Anything malformed selects nothing. */
  select(selection: unknown): void;
  readonly selection: Selection | null;
  /** Calls the listener after each change, until the returned function is called. */
  onSelect(listener: (selection: Selection | null) => void): () => void;
  /** Says what the compiler is doing. An empty text means that the report is complete. */
  progress(status: string): void;
  /** Gives the panes a way to call Python, or takes it away. */
  connect(request: Request | null): void;
  dispose(): void;
}

let sheet: CSSStyleSheet | undefined;

/** JupyterLab and VS Code state their theme on <body>. Elsewhere the system decides. */
function followTheme(root: HTMLElement, until: AbortSignal): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  function apply(): void {
    const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
    const stated = jpThemeLight
      ? jpThemeLight === "false"
      : vscodeThemeKind && !vscodeThemeKind.includes("light");
    root.classList.toggle("dark", stated === undefined ? system.matches : Boolean(stated));
  }
  const observer = new MutationObserver(apply);
  observer.observe(document.body, {
    attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"],
  });
  until.addEventListener("abort", () => observer.disconnect());
  system.addEventListener("change", apply, { signal: until });
  apply();
}

function createHost(): { host: HTMLElement; root: HTMLElement } {
  const host = document.createElement("div");
  host.className = "jitscope";
  // Together these keep keys such as `b` and `d d` from reaching the notebook.
  host.dataset.lmSuppressShortcuts = "true";
  host.tabIndex = -1;
  if (!sheet) {
    sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
  }
  const shadow = host.attachShadow({ mode: "open" });
  shadow.adoptedStyleSheets = [sheet];
  const root = shadow.appendChild(document.createElement("div"));
  root.className = "explorer";
  return { host, root };
}

/** Running the cell and saving the notebook should work from inside the explorer too. */
function passToNotebook(host: HTMLElement, event: KeyboardEvent): void {
  delete host.dataset.lmSuppressShortcuts;
  if (!host.dispatchEvent(new KeyboardEvent(event.type, event))) event.preventDefault();
  host.dataset.lmSuppressShortcuts = "true";
}

export function mount(element: HTMLElement, payload: unknown, options: Options = {}): View {
  const { host, root } = createHost();
  const mounted = new AbortController();
  const described = options.file ? `this report in ${options.file}` : "this report";
  const current = signal<Store | null>(null);
  /** What the host has said before there is a report to apply it to. */
  let early: Selection | null = null;
  let request: Request | null = null;
  let status = "";
  let updates = 0;
  let latest: unknown;
  element.append(host);
  followTheme(root, mounted.signal);
  layoutWorker();

  host.addEventListener("keydown", (event) => {
    const store = current.value;
    const isCommand = event.ctrlKey || event.metaKey;
    if (
      (event.key === "Enter" && (event.shiftKey || isCommand)) ||
      (event.key === "s" && isCommand)
    ) {
      if (event.isTrusted) passToNotebook(host, event);
    } else if (event.key === "Escape" && store && !event.defaultPrevented) {
      if (store.fullWindow.value) store.fullWindow.value = false;
      else store.select(null);
    }
  });

  async function update(next: unknown): Promise<void> {
    // A report reaches a live notebook twice: through the widget, and as the cell's output.
    const { gzip } = Object(next);
    if (gzip && gzip === latest) return;
    latest = gzip;
    const turn = ++updates;
    const opened = await openPayload(next).catch((error: Error) => error);
    if (turn !== updates || mounted.signal.aborted) return;
    if (opened instanceof Error) {
      const reason = opened instanceof ReportError ? opened.message : String(opened);
      render(
        <div class="frame" role="alert">
          <Empty title={`jitscope cannot show ${described}`}>{reason}</Empty>
        </div>,
        root,
      );
      return;
    }
    let store = current.value;
    if (store) {
      store.update(opened);
    } else {
      store = new Store(opened);
      store.select(early);
      store.request.value = request;
      store.status.value = status;
      current.value = store;
    }
    const { pageParts } = options;
    store.page = pageParts && (async () => offlinePage(await pageParts(), gzip, opened.report));
    render(
      <StoreContext.Provider value={store}>
        <Explorer fill={options.fill ?? false} described={described} />
      </StoreContext.Provider>,
      root,
    );
  }
  void update(payload);

  const view: View = {
    update,
    get selection() {
      return current.value ? current.value.selection.value : early;
    },
    select(value) {
      const selection = parseSelection(value);
      if (sameSelection(selection, view.selection)) return;
      if (current.value) current.value.select(selection);
      else early = selection;
    },
    onSelect(listener) {
      let last = view.selection;
      return effect(() => {
        const { selection } = view;
        if (selection !== last) untracked(() => listener(selection));
        last = selection;
      });
    },
    progress(next) {
      status = next;
      if (current.value) current.value.status.value = next;
    },
    connect(next) {
      request = next;
      if (current.value) current.value.request.value = next;
    },
    dispose() {
      mounted.abort();
      render(null, root);
      host.remove();
    },
  };
  return view;
}
