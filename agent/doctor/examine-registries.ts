import type { RegistryAccess } from '../../lib/model/image.ts';
import { parseRegistryName } from '../../repository/reference.ts';
import { Registry } from '../../repository/registry.ts';
import { examine, type Finding } from './finding.ts';

export function examineRegistries(names: string[], accessTo: (name: string) => RegistryAccess): Promise<Finding[]> {
  if (names.length === 0) {
    return Promise.resolve([
      { check: 'registry', status: 'warn', detail: 'None was checked.', remedy: 'Name one with --registry.' },
    ]);
  }
  const look = async (given: string): Promise<string> => {
    const name = parseRegistryName(given);
    const access = accessTo(name);
    await new Registry(name, access).check();
    return `${name} answers${access.username ? `, and lets ${access.username} in` : ''}`;
  };
  return Promise.all(names.map((name) => examine('registry', 'fail', () => look(name))));
}
