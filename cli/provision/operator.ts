export interface Step {
  step: string;
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  remedy?: string;
}

/** The person who adds the host. A question returns undefined if there is no terminal to ask it on. */
export interface Operator {
  tell(step: Step): void;
  confirm(question: string): Promise<boolean | undefined>;
  askSecret(prompt: string): Promise<string | undefined>;
}
