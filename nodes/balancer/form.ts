import { type DnsSettings, parseDnsSettings } from '../../dns-lb/settings.ts';
import { COUNTINGS } from '../../lib/model/demand.ts';
import type { NodeForm } from '../editor/form.ts';

const checkDns =
  (setting: keyof DnsSettings) =>
  (text: string): DnsSettings =>
    parseDnsSettings({ [setting]: text });

export default {
  role: 'loop',
  outputs: ['demand'],
  fields: {
    count: { kind: 'choice', icon: 'calculator', value: 'larger', options: COUNTINGS },
    bursts: { kind: 'flag', icon: 'bolt', value: true },
    zone: { kind: 'text', icon: 'globe', value: '', check: checkDns('zone') },
    address: { kind: 'text', icon: 'map-marker', value: '', check: checkDns('address') },
    port: { kind: 'number', icon: 'plug', value: '', check: checkDns('port') },
    ttl: { kind: 'number', icon: 'clock-o', value: '', check: checkDns('ttl') },
    nameServer: { kind: 'text', icon: 'id-card-o', value: '', check: checkDns('nameServer') },
  },
} satisfies NodeForm;
