// What all commands have around them: exit codes, environment variables and the keys of settings.js.

import type { Settings } from '../server/settings.ts';

export const EXIT_CODES = `
A command exits with 0 on success. It exits with 1 on any failure, and gives the reason on standard error. These
outcomes count as failures too:

- A check of \`doctor\` fails, or no runtime works.
- \`image ls\` cannot list one of its registries.
- \`swap\` is rolled back, or \`host drain\` passes its \`--timeout\`.
- \`experiment run\` has a failed run, or is interrupted.

SIGINT, SIGTERM and SIGHUP stop \`start\`, \`demo\`, \`agent\` and \`dns\` cleanly, with 0.`;

export const VARIABLES: Record<string, string> = {
  EDGETIDE_TOKEN: 'The token that commands send to the orchestrator.',
  EDGETIDE_CERT:
    'A PEM file with the orchestrator’s certificate or its authority’s, to trust in place of the usual ones.',
  EDGETIDE_PLAIN_HTTP:
    'With `1`, commands and orchestrators use plain HTTP between machines. Use it only on a private network.',
  EDGETIDE_DATA_DIR: 'The orchestrator’s data directory, where commands also find a running orchestrator’s token.',
  EDGETIDE_LOG_LEVEL: 'The default of `--log-level`.',
  EDGETIDE_LOG_FORMAT: 'The default of `--log-format`.',
  EDGETIDE_ETCD_PASSWORD: 'The password of `--etcd-user`.',
  EDGETIDE_ACME_EAB_KEY: 'The key of `--acme-eab-id`.',
  EDGETIDE_NODE_MIRROR: 'The default of `host add --node-mirror`.',
  DOCKER_HOST: 'The default of `--docker-socket`, if it is a `unix://` URL.',
  XDG_DATA_HOME: 'Replaces `~/.local/share` in the default data directories.',
  XDG_CONFIG_HOME: 'Replaces `~/.config` as the place of your registry logins.',
};

export const SETTINGS_TEXT = `
A \`settings.js\` in the data directory holds Node-RED’s settings. Each top-level key replaces that of the shipped
[settings.js](../../settings.js), and a flag wins over both. \`start\` refuses \`httpAdminAuth\`, \`httpStatic\` and
\`httpStaticAuth\`, and an \`httpAdminRoot\` or \`httpNodeRoot\` of \`false\`. Telemetry is off and the palette has no
catalogue, so the editor contacts no other site. \`editorTheme.palette.catalogues\` adds a catalogue.

Edgetide adds the key \`edgetide\`, as in \`module.exports = { edgetide: { dns: { zone: 'edge.example.com' } } }\`.`;

type Own = Required<NonNullable<Settings['edgetide']>>;
type Group = 'dns' | 'acme' | 'etcd';
/** Every key of the `edgetide` setting, so that a new key does not compile until it has a text. */
type Key = Exclude<keyof Own, Group> | { [Name in Group]: `${Name}.${keyof Own[Name] & string}` }[Group];

export const SETTINGS: Record<Key, string> = {
  interval: 'As `--interval`.',
  retentionDays: 'As `--retention-days`.',
  dataDir: 'Only in your own Node-RED: the store’s folder. The default is `edgetide` in the user directory.',
  origins: 'Other sites whose pages may call the orchestrator or frame the dashboard, such as `https://ops.example`.',
  publicPaths: 'Routes of your flows that need no login, such as `/hooks`, with any prefix. Not in your own Node-RED.',
  'dns.zone': 'As `--zone`.',
  'dns.address': 'As `--dns-address`.',
  'dns.port': 'As `--dns-port`.',
  'dns.ttl': 'As `--ttl`.',
  'dns.nameServer': 'The host name in the SOA and NS records. The default is `ns.ZONE`.',
  'dns.rateLimit': 'The UDP replies a second of one kind to one network. The default is 1,000, and 0 means no limit.',
  'acme.agree': '`true` is as `--acme-agree`.',
  'acme.directory': 'As `--acme-directory`.',
  'acme.email': 'As `--acme-email`.',
  'acme.caFile': 'As `--acme-ca`.',
  'acme.eabId': 'As `--acme-eab-id`.',
  'acme.eabKey': 'As `EDGETIDE_ACME_EAB_KEY`.',
  'etcd.endpoints': 'As `--etcd`, in a list.',
  'etcd.prefix': 'As `--etcd-prefix`.',
  'etcd.caFile': 'As `--etcd-ca`.',
  'etcd.certFile': 'As `--etcd-cert`.',
  'etcd.keyFile': 'As `--etcd-key`.',
  'etcd.user': 'As `--etcd-user`.',
  'etcd.password': 'As `EDGETIDE_ETCD_PASSWORD`.',
  'etcd.name': 'As `--name`.',
  'etcd.advertiseUrl': 'As `--advertise-url`. Your own Node-RED requires it.',
  'etcd.lease': 'As `--lease`.',
  'etcd.compaction': '`false` is as `--no-etcd-compaction`.',
};
