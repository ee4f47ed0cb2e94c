import { type Command, InvalidArgumentError, Option } from 'commander';
import { RUNTIMES, runtimeOf } from '../../lib/model/runtimes.ts';
import { memoryBytes } from '../../lib/model/units.ts';

function sizeOption(text: string): number {
  if (memoryBytes(text) > 0) return memoryBytes(text);
  throw new InvalidArgumentError('It must be a size such as 500Mi or 10Gi.');
}

export const CLUSTER_FLAGS = ['--kubeconfig', '--in-cluster', '--namespace', '--runtime-class', '--pod-resolver'];

/** The flags that say where a host's runtimes are. `agent` and `doctor` share them, so both see the same host. */
export function withRuntimeOptions(command: Command): Command {
  const ownSocket = /^unix:\/\/(.+)/.exec(process.env.DOCKER_HOST ?? '')?.[1];
  const found = RUNTIMES.filter((name) => runtimeOf(name).auto);
  return command
    .option(
      '--runtime <list>',
      `any of ${RUNTIMES.join(', ')}, with commas; auto looks for ${found.join(', ')}`,
      'auto',
    )
    .addOption(
      new Option(
        '--network <kind>',
        'routed: clients reach each instance; forwarded: they reach HAProxy on the host',
      ).choices(['routed', 'forwarded']),
    )
    .option('--advertise <ip>', 'where clients reach a forwarded host, if not at its own address; implies forwarded')
    .addOption(
      new Option('--docker-socket <path>', 'Docker’s socket').default(
        ownSocket ?? '/var/run/docker.sock',
        'that of DOCKER_HOST, or /var/run/docker.sock',
      ),
    )
    .option('--subnet <cidr>', 'addresses for containers (default: a subnet that Docker finds free)')
    .option('--process-subnet <cidr>', 'addresses for processes (default: a /24 inside 127.0.0.0/8)')
    .option('--bridge <name>', 'the bridge for Xen, QEMU and Solo5 guests; its address is their gateway', 'edgetide0')
    .option(
      '--domain-subnet <cidr>',
      'addresses for those guests (default: all of the bridge’s subnet, or 10.79.0.0/24)',
    )
    .option('--xen-uri <uri>', 'libvirt’s Xen driver on this machine', 'xen:///system')
    .option('--qemu-uri <uri>', 'libvirt’s QEMU driver on this machine', 'qemu:///system')
    .option(
      '--image-dir <dir>',
      'for unikernel images and disks; QEMU’s and Solo5’s users must be able to reach it',
      '/var/lib/edgetide',
    )
    .addOption(
      new Option('--image-cache-size <size>', 'the most that cached unikernel images may take')
        .argParser(sizeOption)
        .default(sizeOption('10Gi'), '10Gi'),
    )
    .option('--kubeconfig <file>', 'for the kubernetes runtime: the cluster and account, by its current context')
    .option('--in-cluster', 'in place of --kubeconfig, use the account of the Pod that the agent runs in')
    .option('--namespace <name>', 'where Pods are made (default: the context’s or the account’s, or else edgetide)')
    .option('--runtime-class <name>', 'the RuntimeClass of Pods whose build names none')
    .option('--pod-resolver <ip>', 'this machine’s address on the Pods’ network, for them to look services up at');
}
