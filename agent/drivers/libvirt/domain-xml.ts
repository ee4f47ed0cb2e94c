import type { Connection } from './virsh.ts';

export interface Domain extends Pick<Connection, 'domainType' | 'machine'> {
  name: string;
  labels: Record<string, string | number>;
  mode: 'pv' | 'pvh';
  /** In bytes. */
  memory: number;
  cpus: number;
  kernel?: string;
  initrd?: string;
  cmdline: string;
  disk?: { path: string; readOnly: boolean };
  bridge: string;
  mac: string;
  /** Where QEMU writes the console; Xen's own daemon logs it. */
  consoleLog: string;
}

/** Markup that `element` made. Any plain string is text, and is escaped. */
type Markup = { xml: string };
type Child = Markup | string | number | false | undefined;

function escaped(value: string | number): string {
  return String(value).replace(/[&<>"'\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function element(tag: string, attributes: Record<string, string | number> = {}, ...children: Child[]): Markup {
  const opening = Object.entries(attributes).map(([name, value]) => ` ${name}="${escaped(value)}"`);
  const content = children.map((child) => (typeof child === 'object' ? child.xml : child ? escaped(child) : ''));
  return { xml: `<${tag}${opening.join('')}>${content.join('')}</${tag}>` };
}

function os({ domainType, machine: arch, mode, kernel, initrd, cmdline }: Domain): Markup {
  const xenType = element('type', { arch, machine: `xen${mode}` }, mode === 'pv' ? 'xen' : 'xenpvh');
  const qemuType = element('type', { arch, machine: arch === 'x86_64' ? 'pc' : 'virt' }, 'hvm');
  const direct = [
    element('kernel', {}, kernel),
    initrd && element('initrd', {}, initrd),
    cmdline && element('cmdline', {}, cmdline),
  ];
  return element(
    'os',
    {},
    domainType === 'xen' ? xenType : qemuType,
    ...(kernel ? direct : [element('boot', { dev: 'hd' })]),
  );
}

function devices({ domainType, disk, bridge, mac, consoleLog }: Domain): Markup {
  const isXen = domainType === 'xen';
  return element(
    'devices',
    {},
    disk &&
      element(
        'disk',
        { type: 'file', device: 'disk' },
        // Always raw: a probed format could name a backing file anywhere on the host.
        element('driver', { name: isXen ? 'phy' : 'qemu', type: 'raw' }),
        element('source', { file: disk.path }),
        element('target', isXen ? { dev: 'xvda', bus: 'xen' } : { dev: 'vda', bus: 'virtio' }),
        disk.readOnly && element('readonly'),
      ),
    element(
      'interface',
      { type: 'bridge' },
      element('source', { bridge }),
      element('mac', { address: mac }),
      !isXen && element('model', { type: 'virtio' }),
      !isXen && element('rom', { enabled: 'no' }),
    ),
    ...(isXen
      ? [element('console', { type: 'pty' })]
      : [
          element('serial', { type: 'file' }, element('source', { path: consoleLog, append: 'on' })),
          element('controller', { type: 'usb', model: 'none' }),
          element('memballoon', { model: 'none' }),
        ]),
  );
}

export function domainXml(domain: Domain): string {
  const { domainType } = domain;
  return element(
    'domain',
    { type: domainType },
    element('name', {}, domain.name),
    element(
      'metadata',
      {},
      element('edgetide:instance', { 'xmlns:edgetide': 'urn:edgetide:instance:1', ...domain.labels }),
    ),
    element('memory', { unit: 'KiB' }, Math.ceil(domain.memory / 1024)),
    element('vcpu', {}, domain.cpus),
    os(domain),
    (domainType !== 'xen' || domain.mode === 'pvh') &&
      domain.machine === 'x86_64' &&
      element('features', {}, element('acpi'), element('apic')),
    // Unikernels are often built for a newer processor than QEMU's default.
    domainType !== 'xen' && element('cpu', { mode: domainType === 'kvm' ? 'host-passthrough' : 'maximum' }),
    // Whatever ends a guest ends its domain: the fleet decides what replaces it.
    ...['on_poweroff', 'on_reboot', 'on_crash'].map((event) => element(event, {}, 'destroy')),
    devices(domain),
  ).xml;
}
