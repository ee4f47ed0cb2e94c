import type { NodeAPI } from 'node-red';
import { errorResponse } from '../../lib/model/error-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { permitOf } from '../fleet/guards.ts';

/** Serves the button of the node `edgetide-NAME`, which sends it the payload. That needs an inject node's permission. */
export function serveButton(RED: NodeAPI, name: string, payload: string): void {
  RED.httpAdmin.post(`/edgetide/${name}/:id`, permitOf(RED)('inject.write'), (request, response) => {
    const node = RED.nodes.getNode(String(request.params.id));
    if (node?.type === `edgetide-${name}`) {
      node.receive({ payload });
      response.sendStatus(204);
    } else {
      const missing = new EdgetideError('not-found', `That ${name} node is not running.`, 'Enable it, and deploy.');
      response.status(404).json(errorResponse(missing).body);
    }
  });
}
