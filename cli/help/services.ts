// The help text of the commands for services, and for their secrets, volumes, certificates and records.

import type { Details } from './manual.ts';

export const SERVICE_DETAILS: Details = {
  apply: `
A service may have 128 KiB, with the files that it includes. A file with a fault is refused with its line, and
changes nothing. The command does not wait for the rollout, whose progress \`status\` shows.

Each image’s tag is resolved to a digest, so apply again to follow a tag that has moved. If a tag cannot be
resolved, the build keeps its earlier digest, with a warning. Without an earlier digest, a unikernel in use is
refused, and a container is left unpinned.`,

  swap: `
The command fails, with the reason, if the swap is rolled back or a later change replaces it. Ctrl-C only stops
watching. \`--json\` prints only the outcome, as \`{service, build, changed, rollout}\`.`,

  delete: `
A stateful service’s data stays until you run \`edgetide volume rm\`.`,

  scale: `
The command wakes a service that sleeps. It is refused while the service is pinned or paused. Without \`--site\`,
the count is divided among the sites by their needs.`,

  pin: `
A hold lasts through restarts and applies, and \`status\` shows it. While a service is pinned or paused:

- The flow still runs, and each decision says what automatic scaling would choose.
- A burst adds nothing, an unused service does not stop, and \`scale\` is refused.
- No lookup wakes a service that is held at 0. Lookups get an empty answer after a second.
- Lost instances are still replaced, and changes still roll out. Narrower \`replicas\` also narrow the held count.`,

  pause: `
The hold works as that of \`edgetide pin\` does, and keeps every site’s need as it is.`,

  resume: `
The flow sets the count again from its next decision.`,

  status: `
The output ends with the fleet’s problems, the worst first, such as why a service is short of instances.
An instance is in one of these states:

- \`starting\`: It is in the phase \`pulling\`, \`booting\`, \`resuming\` or \`probing\`.
- \`ready\`: It has passed a probe, and DNS names it.
- \`unready\`: It was ready, and now misses its probes. It keeps its clients, but gets no new ones. After a restart of
  its agent, it stays unready until it passes a probe.
- \`warm\`: It has passed a probe, and is paused. On its way there it is marked \`standby\`.
- \`draining\`: It has left DNS, and waits for its clients to finish. A scale-up can take it back.
- \`failed\`: It exited, did not start, or failed every probe for \`restartAfter\`. The reason has its last lines of output.
- \`unknown\`: Its host is unreachable. It does not count as ready, and leaves DNS if an instance on another host can
  take its clients.

STARTED IN is the sum of an instance’s pull, boot and probe times, which the API’s history gives separately. It also
says whether the image was \`local\` or \`pulled\`, which are the vertical and horizontal cases of Valsamas et al.

A service with no \`capacity\` shows what it has learned of an instance. One that states a rate is suggested the rate
that would use 70% of the build’s \`resources.cpus\`, or of one core. That needs five readings of 4 s each. In each
reading, an instance must serve ten requests or connections, and use a tenth of its limit or of a core, whichever is less.`,

  profiles: `
A kind of host is an architecture, a number of CPUs, and memory to the nearest power of two. Each figure is the
median of up to 15 latest samples, whose number is in brackets.

- Pull is measured by each start that finds the image missing.
- Boot is the time from having the image to the first passed probe.
- Removal is the time to stop and remove an instance, without draining.
- CPU per request is measured over 4 s in which a ready instance gets at least 10 requests. Where requests are not
  counted, a connection counts as one request.
- Memory is what a ready instance uses.
- Probe latency is the time that the health check of a ready instance takes. Use \`health: {path}\`, since the kernel
  answers a \`tcp\` probe.

CPU, memory and latency are read from four instances of a host at a time, in turn.

A profile belongs to an image’s digest, or else to a command, and outlives the service. An experiment on an image
therefore fills the profile of every service that runs it. A different \`env\`, \`files\`, \`command\`, \`resources\` or
\`health\` makes a separate profile. A missing figure is borrowed from the same image with other settings, or else
from another kind of host. Two builds of one service never borrow from each other.

A goal estimates a pull as the image’s whole size divided by the host’s measured pull speed. A host that has pulled
nothing gets the fleet’s speed, or 100 Mbit/s. A host is taken to have the images that it has pulled ahead, and the
last 200 that it has run. An image is forgotten when the agent evicts it, or when a start finds it missing.

The 5,000 most recently updated profiles are kept. They are stored every 30 s and at a clean stop.`,

  logs: `
For a unikernel, the command shows the console. While a service is short of instances, \`status\` keeps listing its
latest failure, so that you can read that log. A secret of four characters or more shows as \`[secret]\`.`,

  'secret set': `
A secret holds up to 64 KiB of any bytes, but one that \`env\` names must be text. From a pipe, a single line loses
its line end.

A new value rolls out to the instances that use it, and the old value is kept until that is done. No command or
route gives a value back.`,

  'volume move': `
The data is copied through the orchestrator, and the service is down meanwhile. Nothing is overwritten, and the old
copy stays. If the move fails or the orchestrator restarts, the service starts again on its old host. Ctrl-C only
stops watching.`,

  'volume rm': `
A volume that is a host’s path is never deleted, only taken off the list.`,

  certificate: `
With \`tls: auto\`, each service gets one certificate, with a new P-256 key each time. It is renewed at two thirds of
its life, and replaced when the names or the authority change. The old certificate serves until then. A service that
is deleted and applied again gets its certificate back, unless that has expired. A service that drops \`tls\` keeps
renewing its certificate until that rollout succeeds.

A failed order is tried again after 2 minutes, and the wait doubles up to 6 hours. The wait is shorter for a
short-lived certificate, and longer if the authority sends Retry-After. A restart keeps the wait, and a change of
names or settings ends it.

In these cases \`apply\` warns, and nothing is ordered:

- A CAA record in the zone leaves out Let’s Encrypt, or forbids every authority.
- The domain is reserved, such as \`.test\`, \`.internal\` or \`example.org\`, and the authority is public. An
  authority counts as private if it has \`--acme-ca\`, a reserved name or an address that is not public.`,

  'certificate renew': `
The command waits up to 120 s for the outcome. It also ends the wait that follows a failed order. If the order
fails, the old certificate keeps serving.`,

  'record add': `
The types and their values:

- \`A\`, \`AAAA\`: an address. It is refused at a name where a service answers.
- \`CNAME\`: a name. It must be the only record at its name, not at the apex, and in no loop.
- \`MX\`: such as \`10 mail.example.com\`. \`0 .\` alone says that the name takes no mail.
- \`TXT\`: bare text, or \`"quoted" "pieces"\` that are joined. It may have 4,096 bytes of UTF-8.
- \`CAA\`: such as \`0 issue letsencrypt.org\`.
- \`SRV\`: priority, weight, port and target, such as \`10 5 5222 chat.example.com\`.

A name in a value is whole if it has a dot. A name such as \`*.apps\` is a wildcard, which answers for the names
under \`apps\` that do not otherwise exist. A TTL is at most a week.

The limits are 5,000 records in all, and 100 records or 16 KiB for one name and type. After a change of zone, the
records outside it are kept but not served.`,

  'record import': `
The file may have 1 MiB, and may use \`$ORIGIN\` and \`$TTL\`. An import removes nothing, and may be repeated. It
skips, with a warning, the SOA, the apex’s NS, DNSSEC’s own records and the obsolete type SPF. It refuses these,
with their line:

- Any other type that \`record add\` does not take, a subdomain’s NS, or \`$INCLUDE\`.
- A name that seems to lack its final dot, such as \`MX 10 mx.example.net\`.
- An address or a CNAME where a service answers.`,
};
