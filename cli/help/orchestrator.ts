// The help text of the commands that run the orchestrator or work on its data directory.

import type { Details } from './manual.ts';

export const ORCHESTRATOR_DETAILS: Details = {
  demo: `
The demo runs an orchestrator, three agents, the service \`web\` and its clients. It uses a TTL of 0, no damping,
and 20 requests for each instance. \`--predictor auto\` runs the default flow.

Each client looks up \`web.edge.test\` and downloads 256 KiB. A batch of clients starts in the middle of its
interval, which leaves the first half for instances to start. A row of a trace may ask for up to 5,000 clients.

With \`--data-dir\`, your edits to the flow are kept there in \`demo-PREDICTOR.json\`, and \`web\` stays as you left it.
Only \`--web-port\` changes its port. Without \`--data-dir\`, Ctrl-C removes everything but the results of experiment
nodes, and prints where those are.`,

  start: `
Stopping the orchestrator leaves the instances running. Until a login is set, it listens only on loopback and lets
in only its owner. If the flows cannot run, or with \`--safe\`, DNS still answers but nothing scales.

\`--zone\`, \`--dns-address\`, \`--dns-port\`, \`--ttl\` and \`--interval\` apply where a node’s form leaves that
field blank, as the shipped flow does. A flag wins over \`settings.js\`. A zone may have 125 characters, a TTL is 0
to 86,400 s, and an interval is 0.2 to 86,400 s. \`--dns-port 0\` takes any port that is free on both UDP and TCP.

\`--retention-days\` takes 1 to 3,650, and is stored for later starts. With etcd, an orchestrator that is given no
value uses the longer of its own last value and its leader’s. A store with over 35 days of history and no stored
value keeps everything, and \`status\` asks for a value.

If the data directory has no certificate, \`--tls\` makes a self-signed one for the machine’s name and addresses,
valid for ten years. To use your own, replace \`certificate.pem\` and \`key.pem\` and restart. Node-RED’s \`https\`
setting wins over both. Listening beyond loopback without TLS prints a warning.

Without \`--acme-agree\`, no certificate authority is contacted, even to renew. A certificate from \`staging\` is
trusted by no browser, and never replaces a valid one from elsewhere. The file in \`--acme-ca\` is PEM, and is read
at the start. Proxy variables are ignored.

With \`--etcd\`, each orchestrator needs a \`--name\` of its own, or it refuses to start. \`--advertise-url\`
includes any path prefix, and is needed with \`--address 0.0.0.0\`. A lease is 2 to 300 s.

The data directory gets mode 700, and its files with secrets get mode 600. A directory that is shared or belongs to
another account keeps its mode, and the orchestrator then runs with a umask of 077. The directory holds:

- \`flows.json\`: your flows. The first start copies the shipped loop and dashboard there.
- \`.flows.json.shipped\`: the dashboard as it was last shipped. After an upgrade, a start compares your flows with it,
  updates the pages that you have not changed, and leaves the earlier flows in \`.flows.json.backup\`.
- \`fleet.db\`: the store, with services, hosts’ tokens, secrets, registry logins, targets and history.
- \`settings.js\`: your settings, if you have any.
- \`access.json\`: users with scrypt hashes, and tokens as SHA-256 hashes.
- \`sessions.json\`: hashes of browsers’ sessions, and the key that seals their cookie.
- \`running.json\`: the URL, the certificate and an admin token of the current run.
- \`certificate.pem\`, \`key.pem\`: the pair for \`--tls\`.
- \`sealing.key\`: the key that seals the fleet in etcd.

The log and \`status\` name a damaged file, with a remedy. While one of Node-RED’s files is damaged, deploys are
refused, so that its backups stay intact. The first three cases below do not apply with Node-RED’s projects or your
own \`storageModule\`.

- With a damaged \`flows.json\`, no flow runs. DNS answers with the balancers that are left in the file, or else
  those of \`.flows.json.backup\`, or else the flags.
- With a damaged \`flows_cred.json\` or \`.config.runtime.json\`, the flows run without their credentials.
- With another damaged \`.config.*.json\`, the flows run.
- With a damaged \`access.json\`, no login or token is accepted. Commands that can read the data directory still
  work.
- With a damaged \`sessions.json\`, editors must log in again.
- With a damaged \`settings.js\`, \`start\` refuses to run. A file that is empty or has only comments counts as
  damaged.`,

  login: `
A change of users or tokens needs no restart. It applies to the next request, and closes the affected sockets within
a second. With etcd, it reaches the other orchestrators in about two seconds.

While etcd is down, a change holds on its own machine and reaches the others afterwards. An orchestrator that joins a
fleet takes the fleet’s logins, and keeps its own in \`access.json.before-etcd\`. It fetches a deleted \`access.json\`
from etcd again.

To turn the login off, delete \`access.json\` and restart.`,

  'login set': `
A password is one line of 8 to 256 characters. Changing it ends the user’s sessions. A read-only user sees the
flows, the dashboard, services, logs and metrics. The command refuses to run if \`settings.js\` sets \`adminAuth\`.`,

  'token create': `
A token belongs to no user, and lasts until it is revoked. Making one does not turn the login on. Commands read it
from \`EDGETIDE_TOKEN\`, and other clients send it as \`Authorization: Bearer TOKEN\`.

The command refuses a name that is taken, a directory without an orchestrator’s data, and a \`settings.js\` that
sets \`adminAuth\`.`,

  backup: `
A backup is not encrypted. It holds every secret, and the means to run programs on every host, so it gets mode 600.

- It holds the store as it was at one moment, and every other file of the data directory: flows, credentials,
  logins, sessions, the certificate, keys and \`settings.js\`. Links are followed.
- It leaves out \`node_modules\`, \`.npm\`, \`running.json\`, damaged stores that were set aside, and the local
  sample’s agents.
- It cannot hold the flags of \`start\`, files outside the directory, or the content of services’ volumes.

The command does not pause the orchestrator. It needs room for twice the data beside the archive. If it fails, an
earlier archive of that name stays. The archive is a gzipped tar file. Its \`edgetide-backup.json\` has the format’s
version and each file’s checksum, and the files are under \`data/\`.

For your own Node-RED, give the folder \`edgetide\` in its user directory as \`--data-dir\`. The backup then holds
only the store.`,

  restore: `
The command refuses a directory that is in use or not empty, and an archive of a newer format. It also refuses an
archive that is cut, damaged or foreign, or that has a link or a path leading outside. A refusal changes nothing.
Run as root, the command gives the files to the directory’s owner.

Stop the old orchestrator before you start the restored one, which otherwise changes nothing. Run \`npm install\` in
the directory if you had added nodes. Tokens and logins that were revoked after the backup work again.

A fleet that is kept in etcd follows etcd after a restore, unless you first run \`edgetide etcd move --replace\`.`,

  'confirm-restore': `
A restored or copied store removes no instance that it does not know, and starts what it lacks beside them.
\`status\` lists those instances. A scale-down, release or drain that needs to remove one waits for this command.

First apply the services that have changed since the backup. A directory that was only moved, and knows every
running instance, needs no confirmation.`,

  repair: `
The command reads the whole store. Without \`--force\`, it rebuilds the store only if nothing but history is lost.
With \`--force\`, an empty or deleted store becomes an empty fleet.

A rebuild needs room for a second copy. The old file is kept as \`fleet.db.damaged-TIME\`. That file still holds
secrets, so \`status\` names it until you delete it.`,

  etcd: `
etcd holds these parts of a fleet:

- A change to the configuration is stored before its command is answered. That covers services, hosts, sites, records,
  secrets, registry logins, certificates and their accounts, the SSH key, where volumes are, pins, pauses, counts from
  \`scale\`, and seeded demand.
- The flow’s targets, a release’s steps, instances and profiles are stored a moment after each change.
- Demand is stored after each interval. It is kept for the retention, up to 100,000 intervals and 256 MiB.
- Logins and tokens are stored within seconds.

Each orchestrator keeps its own flows, credentials, \`settings.js\`, certificate, editor sessions, past decisions and
deploys, earlier revisions and scoreboards.

One write holds up to 1.5 MB, compressed. If etcd fails during a write, the error says that the outcome is unknown.
The write has then landed whole or not at all.

While every key in etcd is this fleet’s, the leader compacts etcd hourly and leaves the last hour’s revisions. It
reads etcd’s \`/metrics\` every five minutes to compare the database with its quota.`,

  'etcd move': `
A new fleet needs no move. The command makes the sealing key if there is none. The data directory loses nothing, but
from then on refuses to start without etcd.

A move is safe to interrupt and run again. It refuses an etcd that holds another fleet under the same prefix, and
changes nothing while an orchestrator leads.`,

  'etcd leave': `
Stop every orchestrator, and run this on the one that is to stay. The command brings the data directory up to date,
and then deletes the fleet from etcd. It is safe to interrupt and run again.

The command needs the sealing key, unless it is forced. After \`--force\`, the other orchestrators must never run
again.`,

  'etcd key': `
The key is \`sealing.key\` in the data directory, and copying that file works too. For your own Node-RED, give the
folder \`edgetide\` in its user directory as \`--data-dir\`.

A fleet’s first leader makes the key. The fleet’s configuration and logins are encrypted and authenticated with it, by
AES-256-GCM, before they go to etcd. That covers secrets, private keys, registry passwords, hosts’ tokens and
services’ \`env\`. The orchestrators also derive from it the tokens with which they call each other.`,

  'etcd key set': `
A different key that was there is kept beside the new one. The orchestrator needs no restart.`,

  dns: `
The zone, TTL, rate limit, sites, host names, static records and ACME challenges come from the orchestrator. Make
the token with \`edgetide token create NAME --name-server\`. With several \`--url\`, put all their certificates in
the one file that \`EDGETIDE_CERT\` names.

The last table is kept as \`table.json\`. With a stored table, the server answers even while no orchestrator does.
Without one, it listens only once an orchestrator has answered, and exits if the token, the certificate or the zone
is refused.

A fleet has at most 24 name servers beside the leader’s, each with its own name. One process serves one zone, and
needs its own data directory.

The NS records leave out a server in these cases:

- It listens on \`0.0.0.0\` with neither \`--public-address\` nor \`--hostname\`.
- It listens on loopback, and the orchestrator does not.
- Its \`--hostname\` belongs to a service.`,

  'dns forget': `
First take the server out of the parent zone, wait for that record’s TTL, and stop the server. The command also
forgets an orchestrator that has left.`,
};
