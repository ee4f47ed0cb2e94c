import { isDeepStrictEqual } from 'node:util';
import type { Form } from '../../nodes/common/settings.ts';

/** The editor sets these as nodes are dragged, grouped or sorted, which is no change to what a page shows. */
const ARRANGEMENT = new Set(['x', 'y', 'w', 'h', 'g', 'nodes', 'order']);
/** The editor adds these only when the owner disables or describes a node. */
const OWNERS_MARKS = ['d', 'info'];

type Nodes = Map<unknown, Form>;

const byId = (nodes: Form[]): Nodes => new Map(nodes.map((node) => [node.id, node]));

/** Splits a flow into parts, by ID. A part is a page with its groups and widgets, or any other node alone. */
function partsOf(nodes: Form[]): Map<unknown, Form[]> {
  const all = byId(nodes);
  return Map.groupBy(nodes, (node) => (all.get(node.group) ?? node).page || node.id);
}

/** A deploy drops the fields that a node's form lacks and adds its defaults, so only fields in both are compared. */
function isAsShipped(own: Form | undefined, shipped: Form): boolean {
  if (!own || OWNERS_MARKS.some((field) => own[field] && !shipped[field])) return false;
  const compared = Object.keys(shipped).filter((field) => field in own && !ARRANGEMENT.has(field));
  return compared.every((field) => isSame(own[field], shipped[field]));
}

/** The editor stores what a form held, so 12 may come back as "12". */
function isSame(a: unknown, b: unknown): boolean {
  const asText = (value: unknown): unknown =>
    JSON.parse(JSON.stringify(value ?? ''), (_, part) => (typeof part === 'object' ? part : String(part)));
  return isDeepStrictEqual(asText(a), asText(b));
}

/** Gives a node the fields that the package has changed, but leaves it where the owner has put it. */
function updated(own: Form, before: Form, after: Form): Form {
  const changed = Object.keys({ ...before, ...after }).filter(
    (field) => !isSame(before[field], after[field]) && (!ARRANGEMENT.has(field) || isSame(own[field], before[field])),
  );
  return { ...own, ...Object.fromEntries(changed.map((field) => [field, after[field]])) };
}

/** Lists each editor group's members again, since both a group and its members name each other. */
function regrouped(nodes: Form[], groups: Nodes): Form[] {
  const present = byId(nodes);
  return nodes.map((node) => {
    if (groups.has(node.g) && !present.has(node.g)) return { ...node, g: undefined };
    if (node.type !== 'group' || !groups.has(node.id)) return node;
    return { ...node, nodes: nodes.filter(({ g }) => g === node.id).map(({ id }) => id) };
  });
}

/**
 * Merges the package's changes to the dashboard, from `before` to `after`, into the owner's flows. A part follows the
 * package only if the owner has left all of it alone.
 */
export function mergeDashboard(flows: Form[], before: Form[], after: Form[]): Form[] {
  const [merged, was, is] = [byId(flows), byId(before), byId(after)];
  if (!before.some(({ id }) => merged.has(id))) return flows;
  const [ownParts, oldParts, newParts] = [partsOf(flows), partsOf(before), partsOf(after)];
  const needs = (node: Form): unknown[] =>
    Object.entries(node).flatMap(([field, value]) => (field !== 'g' && was.has(value) ? [value] : []));
  const isPathTaken = ({ id, type, path }: Form): boolean =>
    type === 'ui-page' && flows.some((own) => own.type === type && own.path === path && own.id !== id);
  const isIdTaken = ({ id }: Form): boolean => merged.has(id) && !was.has(id);
  const wiredTo = new Set(flows.filter(({ id }) => !was.has(id)).flatMap(({ wires }) => [wires].flat(2)));
  const cutsWire = ({ id }: Form): boolean => wiredTo.has(id) && !is.has(id);
  const dropped = new Set<unknown>();

  for (const part of new Set([...oldParts.keys(), ...newParts.keys()])) {
    const [own = [], old = [], next = []] = [ownParts, oldParts, newParts].map((parts) => parts.get(part));
    const isUntouched = own.length === old.length && old.every((node) => isAsShipped(merged.get(node.id), node));
    // A page cannot be added to a tab, or take a theme, that the owner has deleted.
    const fits = next.flatMap(needs).every((id) => merged.has(id)) && !next.some(isPathTaken);
    if (!isUntouched || !fits || next.some(isIdTaken) || old.some(cutsWire)) continue;
    for (const node of next) {
      const [mine, shipped] = [merged.get(node.id), was.get(node.id)];
      merged.set(node.id, mine && shipped ? updated(mine, shipped, node) : node);
    }
    for (const { id } of old) if (!is.has(id)) dropped.add(id);
  }
  // What the package has dropped, such as a theme, stays while another node names it.
  const needed = new Set([...merged.values()].filter(({ id }) => !dropped.has(id)).flatMap(needs));
  for (const id of dropped) if (!needed.has(id)) merged.delete(id);
  return regrouped([...merged.values()], byId([...before, ...after].filter(({ type }) => type === 'group')));
}
