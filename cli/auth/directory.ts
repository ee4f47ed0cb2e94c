export interface Caller {
  name: string;
  readOnly: boolean;
  /** It gets past the gate only with a name server's own calls. */
  nameServer?: boolean;
  /** Where a hand-written adminAuth gives them: Node-RED's permissions, which are finer than `readOnly`. */
  permissions?: string[];
  /** False once what let this caller in has been revoked, changed or removed. */
  isCurrent(): boolean;
}

/** Where logins come from. */
export interface Directory {
  byToken(token: string): Promise<Caller | undefined>;
  byPassword(name: string, password: string): Promise<Caller | undefined>;
  /** Whom a request without credentials counts as, if anyone. */
  anonymous(): Promise<Caller | undefined>;
}
