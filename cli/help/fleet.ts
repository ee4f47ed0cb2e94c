// The help text of the commands for hosts, sites and images.

import type { Details } from './manual.ts';

export const FLEET_DETAILS: Details = {
  'host add': `
Over SSH, the command logs in as you, becomes root, installs the agent, runs the checks of \`doctor\` and joins the
host. It prints each step. With \`--json\`, each step is a line and the last line is the host. It does not install
Docker or libvirt.

The host is forwarded unless you give \`--subnet\` or \`--network routed\`. Clients reach it at the address that SSH
reached. If that address is loopback or link-local, the address of the host’s default route is taken, or else the
command asks for \`--advertise\`. A forwarded host needs HAProxy, which the command offers to install with apt, dnf,
yum, zypper, apk or pacman. Only apt is tested. For a routed host, the command prints the routes that clients need.

How it logs in:

- It tries \`--identity\`, the SSH agent and \`~/.ssh/id_*\`. Passwords and SSH certificates are not supported.
- From \`~/.ssh/config\` it takes \`HostName\`, \`User\`, \`Port\`, \`IdentityFile\`, \`ProxyJump\`,
  \`HostKeyAlias\` and the two \`KnownHostsFile\` settings. It does not follow \`Include\`, \`Match exec\` or
  \`ProxyCommand\`.
- There may be up to four jump hosts. The orchestrator takes the same route.
- An accepted host key goes into \`known_hosts\`, and the fleet pins it. A revoked or changed key is always refused.
  After reinstalling a host, run \`ssh-keygen -R HOST\` and add it again.
- It waits if its connections would pass the limit of \`ufw limit ssh\`.

What it installs:

- \`/opt/edgetide/current\` and \`previous\`: the agent as one file, with its settings.
- \`/opt/edgetide/control\`: a script that takes \`start\`, \`stop\`, \`restart\`, \`rollback\` or \`uninstall\`.
- \`/var/lib/edgetide-agent\`: the agent’s token and state.
- \`/etc/systemd/system/edgetide-agent.service\`: the unit, which runs as root and logs to the journal.
- A line in the user’s \`~/.ssh/authorized_keys\`, on jump hosts too. It lets the orchestrator’s own key open a
  tunnel and run no command. With \`--direct\` there is no tunnel, and the agent’s port must be open to the
  orchestrator.

Without systemd, the agent is a detached process that logs to \`/var/log/edgetide-agent.log\`. Nothing restarts it,
so have your init system run \`/opt/edgetide/control start\`.

The agent uses the host’s Node.js if root’s standard \`PATH\` has 22.19 or later. Otherwise your machine downloads
the official build for x64, arm64 or armv7l, keeps it in \`~/.cache/edgetide\`, and uploads it. Only x64 has been
run. A host with musl or another architecture needs its own Node.js.

The download must match the mirror’s \`SHASUMS256.txt\`, whose signature is not checked. To avoid trusting the
mirror, give \`--node-sha256\`. A mirror on plain HTTP needs that flag, unless it is on loopback.

Running the command again upgrades the agent, while instances and HAProxy keep their connections. The agent’s flags,
\`--direct\`, the labels and the site are kept, but \`--jump\` and \`--identity\` are not. A forwarded host keeps
its address until you give \`--advertise\`. The old agent stops only after the new one has passed the checks, and
returns if the new one cannot start or join.

An agent that belongs to another fleet or orchestrator is refused without \`--force\`. From a copy of the same
fleet, forcing one host takes them all. From another fleet, it takes that host and removes the instances that no
service wants, so apply your services first.`,

  'host ls': `
In the CPU figure, 100% is one core. A host that is silent for four seconds is \`unreachable\`. A host whose agent
speaks another protocol is marked \`needs upgrade\`.`,

  'host label': `
A host has up to 32 labels. An instance whose host no longer matches serves until its replacement is ready
elsewhere.`,

  'host drain': `
An instance stops only once its replacement is ready, so the command waits for room on other hosts, and says what it
waits for. After a \`--timeout\`, the host goes on draining. \`--undo\` moves no instance back.

A stateful service does not move. The command names it, and asks before stopping it.`,

  'host move': `
If the new site then has a surplus, that is removed once the old site has made up for the loss.`,

  'host rm': `
The instances move as in \`host drain\`. The agent is then free to join any fleet, if it could be reached.

Afterwards, \`sudo /opt/edgetide/control uninstall\` on the host removes the agent and any instances. It leaves the
HAProxy package, the images and the line in \`authorized_keys\`.`,

  site: `
With sites, a service’s settings and commands work as follows:

- \`replicas.min\` is over all sites, so a site without clients may run nothing. Instances that the minimum adds stay
  where they run, or else are spread.
- \`replicas.max\` is over all sites. If they need more, each site gets one instance and the rest go by need.
- \`replicas.warm\` is over all sites, and is spread evenly among those with room.
- A rollout takes its steps at all sites together. A full site makes room by running one instance at its fallback,
  so room for one more at either site is enough.
- A fixed mix of builds holds at each site that has clients. A site with no host for some build leaves the whole
  mix to a fallback that has one.
- A goal’s \`base\` runs at its host’s site. Without a host, each site has its own base. A core host’s base comes out
  of its own site’s count.
- A service sleeps only when no site has used it. A lookup wakes it at the client’s site, and a
  connection at its host.
- A burst is judged and answered for one site’s clients.
- \`scale\` and \`pin\` divide their count among the sites by need. Under any hold, instances still move to a fallback
  and back.
- The outside demand node’s figure is divided as lookups and connections are, or goes to \`default\` if there are none.`,

  'site set': `
What you leave out is kept. The site \`default\` has all other hosts and clients, and takes only \`--fallback\`.
Fallbacks are tried in order, then \`default\`, and then all other sites by name.

The longest prefix wins, so one site’s network may lie inside another’s. The same network in two sites is refused. A
fleet has up to 32 sites beside \`default\`, each with up to 1,024 networks.`,

  'site rm': `
The site’s history stays, and \`default\` takes over its count.`,

  'image push': `
Names follow Docker’s rules: a name without a host means Docker Hub, and one without a tag means \`latest\`.
\`--arch\` is \`amd64\` or \`arm64\`. Each flavour needs these files:

- \`unikraft\`, \`linux\`, \`custom\`: \`--kernel\`. They run on Xen by default, or on QEMU.
- \`mirageos\`: \`--kernel\`. It runs on Xen by default, or on QEMU, \`hvt\` or \`spt\`.
- \`rumprun\`: \`--kernel\`. It runs on Xen by default, or on \`hvt\` or \`spt\`.
- \`clickos\`: \`--kernel\` and \`--click\`. It runs on Xen.
- \`minicache\`: \`--kernel\` and \`--disk\`. It runs on Xen.
- \`osv\`: \`--disk\`. It runs on QEMU.

The kernel’s headers settle \`--hypervisor\`, \`--mode\` and \`--arch\` where you leave them out. If they allow several,
as Linux’s do, the flavour’s default and this machine’s architecture apply. A kernel that is surely for another
hypervisor, mode or architecture is refused. A file with no known headers is stored, and refused when it starts.

Convert a qcow2 disk with \`qemu-img convert -O raw disk.qcow2 disk.raw\`. A file that the repository already has is
not sent again, and the tag moves only when every file is there. Run the \`--add\` pushes of one tag in turn,
since a registry cannot lock a tag.

A unikernel is stored as an OCI image manifest with SHA-256 digests, so \`skopeo inspect --raw\` reads it and
\`skopeo copy --all\` moves it. Several platforms make an OCI index, in which \`platform.os\` is the hypervisor.

- The config has the media type \`application/vnd.edgetide.unikernel.config.v1+json\`. It holds \`flavour\`,
  \`hypervisor\` and \`architecture\`, and optionally \`mode\`, \`cmdline\` and \`memory\` in bytes.
- Each file is one unchanged layer, with the media type \`application/vnd.edgetide.unikernel.PART.v1\`. PART is
  \`kernel\`, \`initrd\`, \`disk\` or \`click\`.`,

  'image ls': `
Many hosted registries give no list of their repositories, so name one, as in \`registry.example:5000/web\`. A size
is that of the download, so a container’s size is compressed. \`--plain-http\` needs a named registry.`,

  'registry login': `
The login is checked, by basic or token authentication, and then stored twice. Your copy is
\`~/.config/edgetide/registries.json\`, unencrypted and with mode 600. The orchestrator has the other copy, and
agents hold it only in memory. If no orchestrator answers, the command warns, and you must repeat it later.

The password may be an access token. A public registry with TLS needs no login. Edgetide never falls back to plain
HTTP by itself, even on loopback.

Docker makes its own connections. On each Docker host, put a private authority in
\`/etc/docker/certs.d/HOST:PORT/ca.crt\`, or list a plain registry under \`insecure-registries\` in
\`/etc/docker/daemon.json\`.`,
};
