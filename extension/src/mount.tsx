/** The viewer's entry point. It knows no host: see hosts/ for those that call it. */
import styles from "text:styles";
import { effect, signal, untracked } from "@preact/signals";
import { render } from "preact";
import { layoutsPainted, startLayouts } from "./graph/layout";
import { moveCursor } from "./hosts/cursor";
import { followTheme } from "./hosts/theme";
import type { Finding } from "./report/generated";
import { groupOf } from "./report/groups";
import type { ReportIndex } from "./report/lookup";
import { openPayload } from "./report/payload";
import { ReportError } from "./report/reader";
import { offlinePage, type PageParts } from "./share/offlinePage";
import { type Bookmark, bookmarkOf, openBookmark } from "./shell/bookmark";
import { Explorer, type Place } from "./shell/Explorer";
import { keepFocus } from "./shell/keepFocus";
import { keepKey, onBackOrForward, onKeyDown } from "./shell/keys";
import { Trail, watchBookmark } from "./shell/trail";
import { carry } from "./state/carry/carry";
import { type CellMarks, cellMarks } from "./state/cellMarks";
import { parseSelection, type Selection, sameSelection } from "./state/selection";
import { type Request, Store, StoreContext } from "./state/store";
import { openEvidence } from "./tabs/navigation";
import { Empty } from "./ui/blocks";
import { fitOutputFrame, isInOutputFrame } from "./ui/outputFrame";
import { workbenchOf } from "./workbench/workbench";

/** Where a view stands, for the view that takes its place. */
export interface Handover {
  index: ReportIndex;
  bookmark: Bookmark;
}

/** A view as plain data, from which an equal one can be mounted elsewhere. */
export interface Snapshot {
  payload: unknown;
  bookmark: unknown;
}

export interface Options {
  /**
   * In a `panel` the explorer takes the height of the element. On a `page` it takes the window's,
   * with its keys and its Back button.
   */
  place?: Place;
  /** With this, the header offers to open the explorer beside the notebook. */
  openBeside?(): void;
  /** The notebook or page that holds the report, for messages about damage. */
  file?: string;
  /** With this, the save menu offers the offline page. */
  pageParts?(): Promise<PageParts>;
  /** The view of an earlier run, whose selection this one takes up as far as it still applies. */
  after?(): Handover | undefined;
}

export interface View {
  /** Settles once the first report is drawn in full, or refused. */
  readonly ready: Promise<void>;
  /** Undefined until there is a report. */
  readonly handover: Handover | undefined;
  readonly snapshot: Snapshot;
  /** Shows a newer report of the same capture, and keeps the selection. */
  update(payload: unknown): Promise<void>;
  /** Takes a selection as plain data. Anything malformed selects nothing. */
  select(selection: unknown): void;
  readonly selection: Selection | null;
  /** Calls the listener after each change, until the returned function is called. */
  onSelect(listener: (selection: Selection | null) => void): () => void;
  /** Takes a selection with all that is on show, as `onMove` gives it. */
  open(bookmark: unknown): void;
  /** Calls the listener after each change to what is on show. `isStep` marks a new selection. */
  onMove(listener: (bookmark: Bookmark, isStep: boolean) => void): () => void;
  /** Calls the listener now and after each change, with the marks for each cell in the report. */
  onCellMarks(listener: (cells: readonly CellMarks[]) => void): () => void;
  /** Selects what is at a text cursor. The column counts code points. */
  moveCursor(at: { file: string; line: number; column: number }): void;
  /** Selects what a finding or a break mark is about, and shows the explanation. */
  explain(evidence: Partial<Finding>): void;
  /** Says what the compiler is doing. An empty text means that no more is coming. */
  progress(status: string): void;
  /** Gives the panes a way to call Python, or takes it away. */
  connect(request: Request | null): void;
  dispose(): void;
}

const OPENING = "Opening the rest of the report";
const OPENING_PATIENCE_MS = 500;

let sheet: CSSStyleSheet | undefined;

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

/** A cell keeps its id from run to run. A saved output or a page that names none is its own. */
function rememberLayout(store: Store, payload: unknown, place: Place): void {
  const { cell, key } = Object(payload);
  const owner = cell || key || (place === "page" && location.pathname);
  const workbench = workbenchOf(store);
  if (typeof owner === "string") workbench.rememberAs(`${place} ${owner}`);
}

export function mount(element: HTMLElement, payload: unknown, options: Options = {}): View {
  const { place = "output", openBeside } = options;
  const { host, root } = createHost();
  host.classList.toggle("in-panel", place === "panel");
  const layoutsStarted = startLayouts();
  const mounted = new AbortController();
  const described = options.file ? `this report in ${options.file}` : "this report";
  const current = signal<Store | null>(null);
  /** What the host has said before there is a report to apply it to. */
  let early: unknown = null;
  let trail: Trail | undefined;
  let request: Request | null = null;
  let status = "";
  /** While a report is being read. The status then waits for it, so that the two agree. */
  let isReading = false;
  let updates = 0;
  let latest: unknown;
  const ready = Promise.withResolvers<void>();
  /** Kept while this report is that of a failed run, which would lose the selection for good. */
  let inherited: Handover | undefined;
  element.append(host);
  followTheme(root, mounted.signal);
  keepFocus(host, root, mounted.signal);
  if (isInOutputFrame()) fitOutputFrame(host, mounted.signal);

  // On a page of its own, keys count before anything has been given the focus.
  const keys = place === "page" ? document.body : host;
  const until = { signal: mounted.signal };
  keys.addEventListener("keydown", (event) => onKeyDown(event, host, current.value), until);
  if (place !== "page") host.addEventListener("keydown", keepKey, until);
  keys.addEventListener("keydown", (e) => onBackOrForward(e, trail), { ...until, capture: true });

  function show(index: ReportIndex, shownStatus: string): Store {
    let store = current.value;
    if (store) {
      store.update(index);
    } else {
      store = new Store(index);
      rememberLayout(store, payload, place);
      const before = options.after?.();
      openBookmark(store, before ? carry(before.bookmark, before.index, index) : early);
      if (index.report.partial && !store.selection.value) inherited = before;
      if (place !== "page") trail = new Trail(store);
      store.request.value = request;
      current.value = store;
    }
    store.status.value = shownStatus;
    render(
      <StoreContext.Provider value={store}>
        <Explorer {...{ place, described, trail, openBeside }} />
      </StoreContext.Provider>,
      root,
    );
    return store;
  }

  function refuse(error: Error): void {
    render(
      <div class="frame" role="alert">
        <Empty title={`jitscope cannot show ${described}`}>
          {error instanceof ReportError ? error.message : String(error)}
        </Empty>
      </div>,
      root,
    );
  }

  const open = (packed: unknown) =>
    openPayload(packed, { beforeParsing: layoutsStarted }).catch((error: Error) => error);

  async function update(next: unknown): Promise<void> {
    // A report reaches a live notebook twice: through the widget, and as the cell's output.
    const { gzip, opening } = Object(next);
    if (gzip && gzip === Object(latest).gzip) return;
    latest = next;
    const turn = ++updates;
    isReading = true;
    const isOutdated = () => turn !== updates || mounted.signal.aborted;
    // A selection may be of something that only the whole report holds.
    if (opening && !current.value && !early && !options.after) {
      const part = await open({ gzip: opening });
      if (isOutdated()) return;
      if (!(part instanceof Error) && !early) {
        show(part, OPENING);
        await layoutsPainted(OPENING_PATIENCE_MS);
      }
    }
    const opened = await open(next);
    if (isOutdated()) return;
    isReading = false;
    ready.resolve();
    if (opened instanceof Error) return refuse(opened);
    const { pageParts } = options;
    show(opened, status).page =
      pageParts && (async () => offlinePage(await pageParts(), next, opened.report));
  }
  void update(payload);

  const view: View = {
    update,
    ready: ready.promise,
    get handover() {
      const store = current.value;
      if (!store) return options.after?.();
      if (inherited && !store.selection.value) return inherited;
      return { index: store.index.value, bookmark: bookmarkOf(store) };
    },
    get snapshot() {
      return { payload: latest, bookmark: current.value ? bookmarkOf(current.value) : early };
    },
    get selection() {
      const store = current.value;
      if (!store) return parseSelection(early);
      // A host knows the ids of the outer report, and not those of another group of ranks.
      return groupOf(store.index.value) ? null : store.selection.value;
    },
    select(value) {
      const selection = parseSelection(value);
      if (!sameSelection(selection, view.selection)) view.open(selection);
    },
    open(bookmark) {
      if (current.value) openBookmark(current.value, bookmark);
      else early = bookmark;
    },
    onMove(listener) {
      return effect(() => {
        const store = current.value;
        return store ? untracked(() => watchBookmark(store, listener)) : undefined;
      });
    },
    onSelect(listener) {
      let last = view.selection;
      return effect(() => {
        const { selection } = view;
        if (!sameSelection(selection, last)) untracked(() => listener(selection));
        last = selection;
      });
    },
    onCellMarks(listener) {
      return effect(() => {
        const store = current.value;
        if (!store) return;
        const cells = cellMarks(store.index.value, store.colours.value, store.highlight.value);
        untracked(() => listener(cells));
      });
    },
    moveCursor(at) {
      if (current.value) moveCursor(current.value, trail, at);
    },
    explain(evidence) {
      if (current.value) openEvidence(current.value, evidence);
    },
    progress(next) {
      status = next;
      if (current.value && !isReading) current.value.status.value = next;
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
