import type { Link } from "../../report/generated";

/** How each kind of link reads between a node and the earlier one, and how it is known. */
export const LINKS: Record<Link["kind"], [string, string]> = {
  from_node: ["traced from", "Recorded by torch in from_node"],
  copy: ["copy of", "The same node, carried into the next stage"],
  decomposed: ["decomposed from", "One operator was rewritten as simpler ones"],
  gradient: ["gradient of", "Part of the derivative of the earlier node"],
  recomputed: ["recomputes", "Computed again in backward, instead of being saved"],
  pattern: ["pattern replaced", "A pattern matched the earlier nodes and replaced them"],
  replaced: ["replaces", "A pass put this node in the earlier one's place"],
  merged: ["merged with", "The two computed the same value, and one was kept"],
  saved: ["saved from", "Kept from the forward pass for use in backward"],
  stack_trace: ["stack trace", "Derived from the node's stack trace, not recorded"],
  neighbour: ["derived from", "Derived, not recorded: taken from a neighbouring node"],
  same_name: ["same name as", "Derived, not recorded: the log gives both one name, line and value"],
  position: ["same input as", "Derived, not recorded: both have this place among the inputs"],
};
