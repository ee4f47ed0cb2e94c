// The help text of the commands that the agent's bundle has too.

import { Command } from 'commander';
import { withLogOptions } from '../log/options.ts';
import { withRuntimeOptions } from '../support/runtime-options.ts';
import type { Details, Topic } from './manual.ts';

export const AGENT_DETAILS: Details = {
  agent: `
The agent prints the \`edgetide host add\` line that joins it to a fleet. Its API always needs the token, which is
the file \`token\` in its data directory. Beyond loopback it speaks HTTPS with its own certificate, which the
orchestrator pins.

The agent touches nothing that it did not start. Instances outlive it, and it adopts them when it returns. With
\`--ephemeral\`, it gives each instance at most 3 s to stop.

\`--allow-shaping\` needs root, \`tc\`, and a kernel with \`ifb\`, \`sch_ingress\`, \`sch_tbf\`, \`cls_u32\` and
\`act_mirred\`.

The state is kept twice, in \`agent.db\` and \`agent.db.spare\`, and a damaged copy is made again from the other.
The bad file is kept as \`agent.db.damaged-TIME\`, and may hold secrets. If neither copy can be read, the agent does
not start, and its instances keep running. Put back a copy, or create the empty file \`start-afresh\` there, start
the agent and add the host again. The agent then stops the instances that it finds, and keeps all volumes.

The agent runs a resolver for its instances alone, on their gateway. An instance may have 128 lookups in progress and
a host 512, and more are dropped. The resolver passes each name on as follows:

- A name in the zone goes to each live name server in turn, and then over the orchestrator’s link to the agent. A
  name server on loopback or \`0.0.0.0\` is asked only over that link, which works through SSH but waits for a flow
  that blocks.
- A single label, such as \`api\`, goes to the zone if the zone has it, and otherwise to the host’s resolvers.
- Any other name goes to the host’s resolvers. For containers those are \`dns\` in \`/etc/docker/daemon.json\`, and
  otherwise those of \`/etc/resolv.conf\`. \`--resolv-conf\` replaces both.

While the agent is away, containers fall back on the host’s resolvers after up to 4 s. They cannot reach those on
loopback, but the servers behind systemd-resolved are used. Domains and processes have no fallback. The fallbacks
would deny the names of a zone that is not delegated, so nftables keeps those names from them. Such a lookup is
asked again, and at worst fails as temporary. A single label has no such guard.`,

  doctor: `
Give the command the flags that the agent will get. It checks the hypervisor, libvirt, the bridge, the image folder,
forwarding, Docker and the registries, and gives a remedy for each fault. It fails if no runtime works, or if a
named runtime does not. It looks at Solo5 if a tender is installed, or with \`--runtime solo5\`.`,
};

export const AGENT_TOPICS: Topic[] = [
  {
    title: 'Logging',
    options: () => withLogOptions(new Command()).options,
    text: `
The log goes to standard error. Every entry has \`level\`, \`time\`, \`event\` and \`msg\`, and the text format shows the
time, the level and the message. A refusal to start is one plain message.`,
  },
  {
    title: 'Runtimes',
    options: () => withRuntimeOptions(new Command()).options,
    text: `
- \`docker\`: the agent must run on Docker’s own machine, since it reads containers’ connections from \`/proc\`.
  \`--subnet\` may be IPv4 or IPv6, and the subnets of two routed hosts must not overlap.
- \`xen\`, \`qemu\`: the agent runs transient libvirt domains through \`virsh\`. For Xen it runs in dom0, as root.
  The folders above \`--image-dir\` must let QEMU’s user through, and the images there are readable by all users.
- \`solo5\`: the agent runs as root, and starts \`solo5-spt\` or \`solo5-hvt\` from its \`PATH\`. Install them in
  \`/usr/local/bin\`. It offers \`hvt\` only where KVM works, and then prefers it. Each guest has its own tap, copy of
  the disk and user ID, which is 1879048192 plus the last 27 bits of its address. Taps for the next eight guests wait
  on the bridge. A guest may declare one network device and one block device. It gets no notice of a stop.
- \`process\`: the orchestrator may run any command as the agent’s user, so this runtime is off unless named. Each
  process gets its own loopback address, which only clients on that machine reach. It must listen on \`HOST\` and
  \`PORT\` from its environment, not on all addresses. It starts in an empty folder, and inherits only \`PATH\`, \`HOME\`
  and \`LANG\`. Its log is cut to the last 1 MiB when it passes 8 MiB.
- \`kubernetes\`: the agent presents a whole cluster as one host, and can have no other runtime. It needs the
  installed package, not the one-file agent of \`host add\`. \`KUBECONFIG\`, \`~/.kube/config\` and a kubeconfig’s
  \`tokenFile\` are never read. Change \`--namespace\` only while the host has no instances. With
  \`--pod-resolver\`, Pods no longer use the cluster’s DNS. Pods get no service account token. They are named
  \`edgetide-INSTANCE-AGENT\`, and labelled \`io.edgetide.agent\`, \`.instance\`, \`.service\`, \`.build\` and \`.revision\`.
  A Pod’s files, secrets and registry login are in a Secret that is deleted with the Pod.

The agent caches unikernel images, so a cached image deploys while its registry is down. Images share the files that
they have in common, and each file’s size and digest are verified. When the cache or its disk is full, the least
recently used images that no instance uses are evicted. An image that still would not fit is refused before its
download, and nothing is evicted.

A unikernel’s download resumes if it breaks or is silent for 20 s. The agent gives up after five attempts in a row
that get no further, or twenty in all. \`status\` shows the progress of a pull, for containers too.

A host is routed by default. A forwarded host advertises the address of the interface with the default route, unless
you give \`--advertise\`.`,
  },
];
