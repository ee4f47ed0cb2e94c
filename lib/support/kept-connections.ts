import { Agent as HttpAgent, type RequestOptions } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';

// TCP's own probes at this pace keep a NAT from forgetting an idle connection.
const OPTIONS = { keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 4 };

/** Connections to one server that stay open between requests, which spares each request its handshakes. */
export class KeptConnections {
  readonly agent: HttpAgent;

  constructor({ protocol }: URL, createConnection?: RequestOptions['createConnection']) {
    this.agent = protocol === 'https:' ? new HttpsAgent(OPTIONS) : new HttpAgent(OPTIONS);
    if (createConnection) Object.assign(this.agent, { createConnection });
  }

  dropIdle(): void {
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }

  /** Requests that are under way may finish. */
  close(): void {
    this.agent.maxFreeSockets = 0;
    this.dropIdle();
  }
}
