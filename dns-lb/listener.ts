/** Turns a message into its reply, or into undefined when it gets none. UDP also says whom it claims to be from. */
export type Responder = (message: Buffer, client?: string) => Buffer | undefined;

export interface Listener {
  readonly port: number;
  /** Resolves once the port is free. */
  close(): Promise<void>;
}

/** For errors that concern one client only. It will retry; the other clients must not notice. */
export function ignoreError(): void {}
