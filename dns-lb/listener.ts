/** A promise, which never rejects, for a query that is held; undefined for a message that gets no reply. */
export type Reply = Buffer | Promise<Buffer> | undefined;

export type Responder = (message: Buffer, client: string) => Reply | Promise<Buffer | undefined>;

export interface Listener {
  readonly port: number;
  /** Resolves once the port is free. */
  close(): Promise<void>;
}

/** For errors that concern one client only. It will retry; the other clients must not notice. */
export function ignoreError(): void {}
