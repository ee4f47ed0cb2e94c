#!/bin/busybox sh
printf 'Content-Type: text/plain\r\nContent-Length: 20480\r\n\r\n'
for second in $(seq 20); do
  printf '%1023d\n' "$second"
  sleep 1
done
