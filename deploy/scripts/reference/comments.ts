// Reads doc comments from the source. Unlike zod's `.describe()`, they make no objects in a running agent.

import ts from 'typescript';
import { packagePath } from '../../../lib/support/paths.ts';

/** An export or a field, with its doc comment. */
export interface Commented {
  text: string;
  /** The text of its `@default` tag. */
  fallback?: string;
  /** The names of its fields. */
  names(): string[];
  field(name: string): Commented;
  /** The values of a map, or the items of a list. */
  entry(): Commented;
  /** The member of a union that has this `kind`. */
  ofKind(kind: string): Commented;
}

/** Compiles the files, and returns a function that finds one of their exports. */
export function readComments(files: readonly string[]): (name: string) => Commented {
  const paths = files.map((file) => packagePath(file));
  const program = ts.createProgram(paths, { strict: true, module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  const fieldsIn = (types: ts.Type[], name: string): ts.Symbol[] => types.flatMap((t) => t.getProperty(name) ?? []);
  const typeOf = (symbol: ts.Symbol): ts.Type =>
    symbol.flags & ts.SymbolFlags.Type ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol);
  const textOf = (symbol: ts.Symbol): string => ts.displayPartsToString(symbol.getDocumentationComment(checker));

  function commented(symbols: ts.Symbol[], given: ts.Type[] = symbols.map(typeOf)): Commented {
    // A transform hides a schema's fields from its output type, and a preprocessor hides them from its input type.
    const sides = [...fieldsIn(given, '_input'), ...fieldsIn(given, '_output')].map(typeOf);
    const types = (sides.length > 0 ? sides : given).flatMap((type) => (type.isUnion() ? type.types : type));
    const symbol = symbols.find(textOf);
    const tag = symbol?.getJsDocTags(checker).find(({ name }) => name === 'default');
    const isOfKind = (type: ts.Type, kind: string): boolean =>
      fieldsIn([type], 'kind').some((field) => checker.typeToString(typeOf(field)) === `"${kind}"`);
    return {
      text: symbol ? textOf(symbol).replace(/(?<=.)\n(?!\n|- ) */g, ' ') : '',
      fallback: tag && ts.displayPartsToString(tag.text),
      names: () => types.flatMap((type) => type.getProperties().map(({ name }) => name)),
      field: (name) => commented(fieldsIn(types, name)),
      entry: () =>
        commented(
          [],
          types.flatMap((type) => type.getStringIndexType() ?? type.getNumberIndexType() ?? []),
        ),
      ofKind: (kind) =>
        commented(
          [],
          types.filter((type) => isOfKind(type, kind)),
        ),
    };
  }

  const exports = paths.flatMap((path) => {
    const source = program.getSourceFile(path);
    const module = source && checker.getSymbolAtLocation(source);
    return module ? checker.getExportsOfModule(module) : [];
  });
  return (name) => commented(exports.filter((symbol) => symbol.name === name));
}

export function meaningOf({ text }: Commented, name: string): string {
  if (!text) throw new Error(`${name} has no text for the reference. Write a doc comment above it.`);
  return text;
}
