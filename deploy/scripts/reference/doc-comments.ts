// Reads doc comments from the source. They cost a running agent no memory, as strings would.

import { readFileSync } from 'node:fs';
import ts from 'typescript';
import { packagePath } from '../../../lib/support/paths.ts';

/** Returns the top-level statement that declares `name`. */
export function declarationOf(file: string, name: string): ts.Statement {
  const source = ts.createSourceFile(file, readFileSync(packagePath(file), 'utf8'), ts.ScriptTarget.Latest, true);
  const found = source.statements.find((statement) => {
    const declared = ts.isVariableStatement(statement) ? statement.declarationList.declarations[0] : statement;
    return ts.getNameOfDeclaration(declared as ts.Declaration)?.getText() === name;
  });
  if (!found) throw new Error(`${file} does not declare ${name}.`);
  return found;
}

/** Returns the members of a declaration's interface, or of its outermost object or array. */
export function membersOf(node: ts.Node): readonly ts.Node[] {
  const find = (each: ts.Node): readonly ts.Node[] | undefined => {
    if (ts.isInterfaceDeclaration(each)) return each.members;
    if (ts.isObjectLiteralExpression(each)) return each.properties;
    return ts.isArrayLiteralExpression(each) ? each.elements : ts.forEachChild(each, find);
  };
  return find(node) ?? [];
}

/** Returns the text of a node's doc comment, and throws if it has none. */
export function commentOn(node: ts.Node): string {
  const { text, fileName } = node.getSourceFile();
  const comment = /\/\*\*(.*)\*\//s.exec(text.slice(node.getFullStart(), node.getStart()))?.[1];
  if (!comment) throw new Error(`${fileName} needs a doc comment on: ${node.getText().split('\n')[0]}`);
  return comment.replace(/^ *\* ?/gm, '').trim();
}
