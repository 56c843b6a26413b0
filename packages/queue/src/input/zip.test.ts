import { expect, test } from '@jest/globals';
import { zipSync } from 'fflate';
import { readZipEntry } from './zip.ts';

const zip = Buffer.from(zipSync({ 'one.txt': Uint8Array.of(1, 2), 'two.txt': new Uint8Array(100) }));
const twice = Buffer.from(zip.toString('latin1').replaceAll('two.txt', 'one.txt'), 'latin1');

test('only the named file counts against the limit', () => {
  expect([...readZipEntry(zip, 'one.txt', 2)]).toEqual([1, 2]);
});

test.each([
  ['too_large', zip, 'two.txt'],
  ['missing', zip, 'three.txt'],
  ['repeated', twice, 'one.txt'],
  ['damaged', zip.subarray(0, 40), 'one.txt'],
])('a file can be %s', (fault, bytes, name) => {
  expect(readZipEntry(bytes, name, 99)).toBe(fault);
});
