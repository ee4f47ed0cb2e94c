import type { Finding } from '../../agent/doctor/finding.ts';

export type Step = Omit<Finding, 'check'> & { step: string };

/** The person who adds the host. A question returns undefined if there is no terminal to ask it on. */
export interface Operator {
  tell(step: Step): void;
  confirm(question: string): Promise<boolean | undefined>;
  askSecret(prompt: string): Promise<string | undefined>;
}
