import type { ContractGuest } from './contract-guest.ts';

export interface Domain extends ContractGuest {
  name: string;
  mode: 'pv' | 'pvh' | 'qemu';
  mac: string;
  /** QEMU only: the file for the serial port. */
  console?: string;
}

/** Written without the product's help, so that the lab can be checked by itself. */
export function domainXml({ name, mode, mac, memory, kernel, initrd, disk, cmdline, console }: Domain): string {
  const isXen = mode !== 'qemu';
  const type = {
    pv: `<type arch='x86_64' machine='xenpv'>xen</type>`,
    pvh: `<type arch='x86_64' machine='xenpvh'>xenpvh</type>`,
    qemu: `<type arch='x86_64' machine='pc'>hvm</type>`,
  }[mode];
  const diskDetails = isXen
    ? `<driver name='phy' type='raw'/><target dev='xvda' bus='xen'/><readonly/>`
    : `<driver name='qemu' type='raw'/><target dev='vda' bus='virtio'/>`;
  const model = isXen ? '' : `<model type='virtio'/><rom enabled='no'/>`;
  const qemuDevices = `<serial type='file'><source path='${console}'/></serial>
    <controller type='usb' model='none'/><memballoon model='none'/>`;
  return `<domain type='${isXen ? 'xen' : 'qemu'}'>
  <name>${name}</name>
  <memory unit='b'>${memory}</memory>
  <vcpu>1</vcpu>
  <os>
    ${type}
    ${kernel ? `<kernel>${kernel}</kernel><initrd>${initrd}</initrd>` : `<boot dev='hd'/>`}
    ${cmdline ? `<cmdline><![CDATA[${cmdline}]]></cmdline>` : ''}
  </os>
  ${mode === 'pv' ? '' : '<features><acpi/><apic/></features>'}
  <on_poweroff>destroy</on_poweroff><on_reboot>destroy</on_reboot><on_crash>destroy</on_crash>
  <devices>
    ${disk ? `<disk type='file' device='disk'><source file='${disk}'/>${diskDetails}</disk>` : ''}
    <interface type='bridge'><source bridge='edgetide0'/><mac address='${mac}'/>${model}</interface>
    ${isXen ? `<console type='pty'/>` : qemuDevices}
  </devices>
</domain>
`;
}
