// Plays batches of clients from inside a lab machine, and prints each batch as a line of JSON.
import { playLoad } from '../../../evaluation/experiment/load.ts';

const { batches, interval, destination } = JSON.parse(process.argv[2]);
const onBatch = (batch) => console.log(JSON.stringify(batch));
await playLoad({ batches, interval, destination: () => destination, onBatch }, new AbortController().signal);
