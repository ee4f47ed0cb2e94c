import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Browser, type BrowserContext, chromium, type LaunchOptions } from 'playwright-core';
import { findProgram } from './system-path.ts';

function launchOptions(): LaunchOptions {
  return {
    executablePath: findProgram('chromium', 'Run `apt-get install chromium`.'),
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--disable-quic',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  };
}

export function launchBrowser(): Promise<Browser> {
  return chromium.launch(launchOptions());
}

/** The profiles of `launchBrowser` are private windows, which deny storage to a frame from another site. */
export function launchWithThirdPartyCookies(profileDir: string): Promise<BrowserContext> {
  mkdirSync(join(profileDir, 'Default'));
  writeFileSync(join(profileDir, 'Default/Preferences'), JSON.stringify({ profile: { cookie_controls_mode: 0 } }));
  return chromium.launchPersistentContext(profileDir, { ...launchOptions(), locale: 'en-US', ignoreHTTPSErrors: true });
}
