import type { Node, NodeAPI } from 'node-red';

const toldTabs = new WeakMap<object, Set<string>>();

/** Hands a fault of the fleet's to the Catch nodes of this node's tab, unless a neighbour already has. */
export function passOnFault(RED: NodeAPI, node: Node, fault: { message: string }): void {
  const told = toldTabs.get(fault) ?? new Set();
  if (told.has(node.z)) return;
  toldTabs.set(fault, told.add(node.z));
  // With no Catch node it would only be logged, which the fleet node does.
  let isCaught = false;
  RED.nodes.eachNode(({ type, z }) => {
    isCaught ||= type === 'catch' && z === node.z;
  });
  if (isCaught) node.error(fault.message, {});
}
