import { useRef } from "preact/hooks";
import { withoutBackticks } from "../report/wording";
import type { Command } from "../search/Palette";
import { Search } from "../search/Search";
import { useStore } from "../state/store";
import { QUESTIONS, TABS } from "../tabs";
import { isFromLog, NOT_IN_A_LOG } from "../tabs/log/limits";
import { classes, Prose } from "../ui/blocks";
import { Dropdown } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Menu } from "../ui/Menu";
import { useSize } from "../ui/useSize";
import { viewsOf } from "./arrangement";
import type { View } from "./views";
import { useWorkbench, type Workbench } from "./workbench";

/** In pixels, for the search and the menu of views at their smallest. */
const ROOM_FOR_TOOLS = 112;

/** The layouts by question, and the way to every view. */
export function LayoutBar() {
  const workbench = useWorkbench();
  const [questions, current] = [workbench.questions.value, workbench.question.value];
  const [bar, row] = [useRef<HTMLDivElement>(null), useRef<HTMLFieldSetElement>(null)];
  const [room, needed] = [useSize(bar).width, useSize(row).width + ROOM_FOR_TOOLS];
  const isCrowded = room > 0 && room < needed;
  return (
    <div class={classes("layout-bar", isCrowded && "crowded")} ref={bar}>
      <fieldset class="questions" aria-label="Layout" ref={row}>
        {questions.map((question) => (
          <button
            type="button"
            aria-pressed={question === current}
            onClick={() => workbench.ask(question)}
          >
            {question.title}
          </button>
        ))}
      </fieldset>
      <Dropdown
        label="Layout"
        options={questions.map((question) => ({ value: question, label: question.title }))}
        value={current}
        onChange={(question) => workbench.ask(question)}
      />
      <div class="search-room">
        <Search commands={commandsOf(workbench)} />
      </div>
      <Menu
        class="views-menu"
        label="Views"
        title="Open a view"
        face={
          <>
            Views <Icon name="down" />
          </>
        }
      >
        {(close) => <ViewChoices close={close} />}
      </Menu>
    </div>
  );
}

function commandsOf(workbench: Workbench): Command[] {
  return [
    ...workbench.questions.value.map((question) => ({
      label: question.title,
      hint: "Layout",
      run: () => workbench.ask(question),
    })),
    ...workbench.offered.value.map(({ title }) => ({
      label: title,
      hint: "View",
      run: () => workbench.open(title),
    })),
    { label: "Reset the layout", run: () => workbench.reset() },
  ];
}

function ViewChoices({ close }: { close(): void }) {
  const workbench = useWorkbench();
  const open = viewsOf(workbench.shown.value);
  const offered = Map.groupBy(workbench.offered.value, (view) => view.question);
  const groups = [...offered].sort(([a], [b]) => QUESTIONS.indexOf(a) - QUESTIONS.indexOf(b));
  const hidden = TABS.filter((tab) => !workbench.offered.value.some((v) => v.title === tab.title));
  const isLog = isFromLog(useStore().index.value.report);
  const hints = hidden.map(({ title, hint }) => (isLog ? NOT_IN_A_LOG[title] : hint));
  const choice = ({ title, meaning }: View) => (
    <button
      type="button"
      class={open.includes(title) ? "open" : undefined}
      title={withoutBackticks(meaning)}
      onClick={() => {
        workbench.open(title);
        close();
      }}
    >
      {title}
    </button>
  );
  return (
    <>
      {groups.map(([question, views]) => (
        <fieldset aria-label={question.title}>
          <h4>{question.title}</h4>
          <div class="run">{views.filter((view) => !view.isStage).map(choice)}</div>
          <div class="run">{views.filter((view) => view.isStage).map(choice)}</div>
        </fieldset>
      ))}
      <ul class="hints prose muted">
        {hints.map(
          (hint) =>
            hint && (
              <li>
                <Prose text={hint} />
              </li>
            ),
        )}
      </ul>
      <p>
        <span class="muted">Drag a view's tab to move it.</span>
        <button
          type="button"
          class="link"
          onClick={() => {
            workbench.reset();
            close();
          }}
        >
          Reset the layout
        </button>
      </p>
    </>
  );
}
