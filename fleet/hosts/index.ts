// Links to agents, and the desired state that is sent over them.

export { adviseOn, type Cost } from './advice.ts';
export { AgentClient, FOREIGN_ANSWER } from './agent-client.ts';
export { CommandSender } from './command-sender.ts';
export { type Connect, Links, TUNNEL_KEY } from './links.ts';
export { LocalHosts } from './local-agents.ts';
export { type Hosts, openHosts } from './module.ts';
export { confirmRestore } from './restore.ts';
export { DesiredStateSender } from './sender.ts';
