import type { Control } from '../control/index.ts';
import type { Demand } from '../demand/index.ts';
import type { Dns } from '../dns/index.ts';
import type { Hosts } from '../hosts/index.ts';
import type { State } from '../state/index.ts';

/** The modules below the API. */
export interface Modules {
  state: State;
  dns: Dns;
  hosts: Hosts;
  demand: Demand;
  control: Control;
}
