/** Fills in `$(NAME)`. No shell is involved, and an unknown name stays as it is. */
export function expand(text: string, env: Record<string, string>): string {
  return text.replace(/\$\((\w+)\)/g, (whole, name: string) => (Object.hasOwn(env, name) ? String(env[name]) : whole));
}
