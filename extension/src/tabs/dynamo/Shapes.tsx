import { useMemo } from "preact/hooks";
import type { Location, SizeCondition, SizeSymbol } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { sameLine } from "../../report/records";
import { counted, frameName } from "../../report/wording";
import { type Selection, selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { Absent } from "../../ui/Absent";
import { Chip, LocationLink, Several, type Tone } from "../../ui/blocks";
import { ListDetail } from "../../ui/ListDetail";
import { useKeptRef } from "../../ui/useKept";
import { askedAs, dimensionsOf, isFixed, rangeText } from "../export/dimensions";
import type { Tab } from "../tab";

export const shapesTab: Tab = {
  title: "Shapes",
  intro:
    "A size that may change is a symbol, such as `s0`, or `u0` if it depends on data. Each line that asks about one adds a guard, or makes it a constant again.",
  View: Shapes,
  needs: ["symbolic sizes"],
  isEmpty: ({ index }) =>
    !index.value.report.symbols.length && !dimensionsOf(index.value.report).length,
  hint: "Add `--dynamic`, or call the function with two sizes.",
  explains: ["SizeSymbol", "specialised", "constraint", "undecided", "guessed", "narrowed"],
};

const KINDS: Record<SizeCondition["kind"], [label: string, meaning: string, Tone]> = {
  guard: ["guard", "Checked before each call. If it fails, Dynamo recompiles", "neutral"],
  assert: ["assert", "Checked while the graph runs. If it fails, the call raises", "neutral"],
  undecided: ["undecided", "Only the data can answer this, so tracing stopped", "error"],
  guessed: [
    "guessed",
    "Only the data can answer this, so the example's answer is asserted",
    "warning",
  ],
};

/** An exported program cannot be traced again. */
const EXPORTED_GUARD = "The program holds only where this does, and refuses other sizes";

const isConstant = ({ becomes }: SizeSymbol) => becomes !== "" && !Number.isNaN(Number(becomes));
const isStuck = ({ conditions }: SizeSymbol) => conditions.some((c) => c.kind === "undecided");
const gravity = (symbol: SizeSymbol) => 2 * Number(isStuck(symbol)) + Number(isConstant(symbol));

const rangeOf = ({ name, lower, upper }: SizeSymbol) => rangeText({ size: name, lower, upper });

function linesOf(index: ReportIndex, symbol: SizeSymbol): Location[] {
  const stacks = [symbol.made_at, symbol.replaced_at, ...symbol.conditions.map((c) => c.stack)];
  return stacks.flatMap((stack) => (stack === null ? [] : index.stack(stack)));
}

function isNamedBy(index: ReportIndex, symbol: SizeSymbol, selection: Selection | null): boolean {
  if (selection?.kind === "item") return selection.id === symbol.id;
  return (
    selection?.kind === "source" && linesOf(index, symbol).some((at) => sameLine(at, selection))
  );
}

function Shapes() {
  const { report } = useStore().index.value;
  const fixed = dimensionsOf(report).filter((each) => each.symbol === null && isFixed(each));
  return (
    <>
      <Several of={fixed} first={3}>
        {(dimension) => (
          <p class="unsymbolic">
            <Chip tone="warning">constant</Chip> <code>{dimension.subject}</code> has no symbol, in
            spite of <code>{askedAs(dimension)}</code>: its example has size {dimension.size}, and
            torch takes sizes 0 and 1 for constants.
          </p>
        )}
      </Several>
      {(report.symbols.length > 0 || !fixed.length) && <Symbols />}
    </>
  );
}

function Symbols() {
  const store = useStore();
  const index = store.index.value;
  const symbols = useMemo(
    () => index.report.symbols.toSorted((a, b) => gravity(b) - gravity(a)),
    [index],
  );
  const last = useKeptRef<SizeSymbol | undefined>("symbol", undefined);
  const kept = symbols.filter((symbol) => symbol === last.current);
  const candidates = [...kept, ...symbols];
  const lit = store.highlight.value.nodes;
  const chosen =
    candidates.find((symbol) => isNamedBy(index, symbol, store.selection.value)) ??
    candidates.find(({ nodes }) => nodes.some((id) => lit.has(id))) ??
    candidates[0];
  last.current = chosen;
  if (!chosen) {
    return (
      <Absent scope="run" title="No symbols">
        Every size and number is static.
      </Absent>
    );
  }
  const hasSeveralFrames = symbols.some(({ frame }) => frame !== chosen.frame);
  return (
    <ListDetail<SizeSymbol>
      label="Symbols"
      entries={symbols}
      chosen={chosen}
      heading={(symbol) => ({
        title: (
          <>
            <code>{symbol.name}</code> {symbol.subjects[0] ?? "from data"}
          </>
        ),
        note: [
          symbol.becomes ? `became ${symbol.becomes}` : rangeOf(symbol),
          symbol.conditions.length && counted(symbol.conditions.length, "condition"),
          hasSeveralFrames && `frame ${index.get("Frame", symbol.frame)?.label}`,
        ]
          .filter(Boolean)
          .join(" · "),
        tone: isStuck(symbol) ? "error" : isConstant(symbol) ? "warning" : "neutral",
      })}
      onChoose={(symbol) => store.select(selectItem(symbol))}
    >
      <Details symbol={chosen} />
    </ListDetail>
  );
}

function Details({ symbol }: { symbol: SizeSymbol }) {
  const index = useStore().index.value;
  const frame = index.get("Frame", symbol.frame);
  const asked = dimensionsOf(index.report).find((each) => each.symbol === symbol.id);
  const { name, subjects, example, becomes, conditions } = symbol;
  return (
    <dl class="symbol-facts prose">
      <dt>{subjects.length ? "Stands for" : "Made by"}</dt>
      <dd>
        {subjects.length ? (
          <p class="run">
            <Several of={subjects} first={4}>
              {(subject) => <code>{subject}</code>}
            </Several>
            {example && <span class="muted">{example} when traced</span>}
          </p>
        ) : (
          <Place stack={symbol.made_at} />
        )}
      </dd>
      {asked && <dt>Asked for</dt>}
      {asked && (
        <dd>
          <code>{askedAs(asked)}</code>
        </dd>
      )}
      {becomes && <dt>Became</dt>}
      {becomes && (
        <dd>
          <p>
            {isConstant(symbol) && "the constant "}
            <code>{becomes}</code>
          </p>
          <Place stack={symbol.replaced_at} />
        </dd>
      )}
      {!isConstant(symbol) && <dt>Range</dt>}
      {!isConstant(symbol) && <dd>{rangeOf(symbol)}</dd>}
      <dt>Conditions</dt>
      <dd>
        {!conditions.length && <span class="muted">No line asks about {name}.</span>}
        <ul aria-label="Conditions">
          <Several of={conditions} inList>
            {({ kind, text, stack, by_backend }) => (
              <li>
                <p class="run">
                  <code>{text}</code>
                  <Chip
                    title={frame?.exported && kind === "guard" ? EXPORTED_GUARD : KINDS[kind][1]}
                    tone={KINDS[kind][2]}
                  >
                    {KINDS[kind][0]}
                  </Chip>
                  {by_backend && <span class="muted">added by the backend</span>}
                </p>
                {stack !== null && <Place stack={stack} />}
              </li>
            )}
          </Several>
        </ul>
      </dd>
      <dt>Frame</dt>
      <dd>{frame && `${frame.label} ${frameName(frame)}`}</dd>
    </dl>
  );
}

function Place({ stack }: { stack: number | null }) {
  const index = useStore().index.value;
  const at = stack === null ? undefined : index.home(index.stack(stack));
  if (!at) return <p class="muted">The backend, at no one line.</p>;
  return (
    <p class="stop-line">
      <LocationLink location={at} code />
    </p>
  );
}
