// Pushes a packed image from inside the lab, where alone the registry can be reached.
import { buffer } from 'node:stream/consumers';
import { deserialize } from 'node:v8';
import { publish } from '../repository/published-layouts.ts';

const { image, access, packed } = deserialize(await buffer(process.stdin));
await publish(image, access, packed);
