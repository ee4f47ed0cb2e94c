import type { Connection } from './virsh.ts';

interface Domain extends Pick<Connection, 'domainType' | 'machine'> {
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

type Markup = { markup: string };

/** Builds markup from a template, without its line breaks. Any value but other markup is text, and is escaped. */
function xml(parts: TemplateStringsArray, ...values: (Markup | string | number | false | undefined)[]): Markup {
  const escaped = (value: unknown): string =>
    String(value).replace(/[&<>"'\t\n\r]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const filled = values.map((value) =>
    typeof value === 'object' ? value.markup : escaped(value === 0 ? 0 : value || ''),
  );
  return { markup: String.raw({ raw: parts.map((part) => part.replace(/\n */g, '')) }, ...filled) };
}

function os({ domainType, machine, mode, kernel, initrd, cmdline }: Domain): Markup {
  const xenType = xml`<type arch="${machine}" machine="xen${mode}">${mode === 'pv' ? 'xen' : 'xenpvh'}</type>`;
  const qemuType = xml`<type arch="${machine}" machine="${machine === 'x86_64' ? 'pc' : 'virt'}">hvm</type>`;
  const direct = xml`
    <kernel>${kernel}</kernel>
    ${initrd && xml`<initrd>${initrd}</initrd>`}
    ${cmdline && xml`<cmdline>${cmdline}</cmdline>`}`;
  return xml`<os>${domainType === 'xen' ? xenType : qemuType}${kernel ? direct : xml`<boot dev="hd"/>`}</os>`;
}

/**
 * On the `virt` machine, libvirt would put a virtio device behind a PCIe port, where it has no legacy interface, and a
 * `virtio-transitional` one behind a bridge. Unikraft needs that interface and sets up no bridge, so both go on the
 * root bus, as they do on a PC.
 */
function onRootBus({ domainType, machine }: Domain, slot: number): Markup | false {
  return domainType !== 'xen' && machine === 'aarch64' && xml`<address type="pci" bus="0" slot="${slot}"/>`;
}

function devices(domain: Domain): Markup {
  const { domainType, disk, bridge, mac, consoleLog } = domain;
  const isXen = domainType === 'xen';
  // A disk is always raw, since a probed format could name a backing file anywhere on the host.
  const drive = xml`
    <disk type="file" device="disk">
      <driver name="${isXen ? 'phy' : 'qemu'}" type="raw"/>
      <source file="${disk?.path}"/>
      ${isXen ? xml`<target dev="xvda" bus="xen"/>` : xml`<target dev="vda" bus="virtio"/>`}
      ${disk?.readOnly && xml`<readonly/>`}
      ${onRootBus(domain, 3)}
    </disk>`;
  const qemuDevices = xml`
    <serial type="file"><source path="${consoleLog}" append="on"/></serial>
    <controller type="usb" model="none"/>
    <memballoon model="none"/>`;
  return xml`
    ${disk && drive}
    <interface type="bridge">
      <source bridge="${bridge}"/><mac address="${mac}"/>
      ${!isXen && xml`<model type="virtio"/><rom enabled="no"/>`}
      ${onRootBus(domain, 2)}
    </interface>
    ${isXen ? xml`<console type="pty"/>` : qemuDevices}`;
}

/** Whatever ends a guest also ends its domain, since the fleet decides what replaces it. */
export function domainXml(domain: Domain): string {
  const { domainType, machine, mode } = domain;
  const labels = Object.entries(domain.labels).reduce((all, [key, value]) => xml`${all} ${key}="${value}"`, xml``);
  const hasAcpi = (domainType !== 'xen' || mode === 'pvh') && machine === 'x86_64';
  // Unikernels are often built for a newer processor than QEMU's default.
  const cpu = domainType !== 'xen' && xml`<cpu mode="${domainType === 'kvm' ? 'host-passthrough' : 'maximum'}"/>`;
  return xml`
    <domain type="${domainType}">
      <name>${domain.name}</name>
      <metadata><edgetide:instance xmlns:edgetide="urn:edgetide:instance:1"${labels}/></metadata>
      <memory unit="KiB">${Math.ceil(domain.memory / 1024)}</memory>
      <vcpu>${domain.cpus}</vcpu>
      ${os(domain)}
      ${hasAcpi && xml`<features><acpi/><apic/></features>`}
      ${cpu}
      <on_poweroff>destroy</on_poweroff><on_reboot>destroy</on_reboot><on_crash>destroy</on_crash>
      <devices>${devices(domain)}</devices>
    </domain>`.markup;
}
