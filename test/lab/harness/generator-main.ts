// Plays one load with the built generator, in a process of its own, and prints the outcome as JSON.
import { Generator } from '../../../dist/evaluation/experiment/generator/generator.js';

const generator = await Generator.start({ threads: 1 });
console.log(JSON.stringify(await generator.play(JSON.parse(process.argv[2]), new AbortController().signal)));
await generator.close();
