import { batch } from "@preact/signals";
import { titleText } from "../code/names/titles";
import { slowestKernel } from "../report/speed";
import { shortTime } from "../report/wording";
import { selectItem } from "../state/selection";
import { useStore } from "../state/store";
import { Link } from "../ui/blocks";

/** Shows the kernel that took longest, with its lines. */
export function SlowestKernel() {
  const store = useStore();
  const timed = slowestKernel(store.index.value);
  const kernel = store.index.value.get("Kernel", timed?.kernel);
  if (!timed || !kernel) return null;
  const show = () =>
    batch(() => {
      store.select(selectItem(kernel));
      store.reveal("Kernels");
      store.reveal("Source");
    });
  return (
    <Link title={titleText(store.index.value, kernel)} onClick={show}>
      slowest {shortTime(timed.seconds)}
    </Link>
  );
}
