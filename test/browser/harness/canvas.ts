/** Runs in the editor, on the tab that it shows. */
export function layoutFaults() {
  const z = RED.workspaces.active();
  const boxOf = ({ id }, part) => document.getElementById(id).querySelector(part).getBoundingClientRect();
  const nodes = RED.nodes.filterNodes({ z }).map((node) => ({ ...node, box: boxOf(node, '.red-ui-flow-node') }));
  const groups = RED.nodes.groups(z).map((group) => ({ ...group, box: boxOf(group, '.red-ui-flow-group-body') }));
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const holds = (a, b) => a.left <= b.left && a.right >= b.right && a.top <= b.top && a.bottom >= b.bottom;
  const overlaps = (items) =>
    items.flatMap((a, i) => items.slice(i + 1).flatMap((b) => (meet(a.box, b.box) ? `${a.id} covers ${b.id}` : [])));
  const strays = nodes.filter(({ g, box }) => !groups.some((group) => group.id === g && holds(group.box, box)));
  return [...overlaps(nodes), ...overlaps(groups), ...strays.map(({ id }) => `${id} is outside its group`)];
}

/** Runs in the editor. */
export function troubledNodes() {
  const nodes = RED.nodes.filterNodes({});
  const troubled = nodes.filter(({ type, valid, status }) => type === 'unknown' || !valid || status?.fill === 'red');
  return troubled.map(({ id, status }) => `${id} ${status?.text ?? ''}`);
}
