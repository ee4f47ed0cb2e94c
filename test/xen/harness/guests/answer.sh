#!/bin/busybox sh
# Answers one HTTP request on standard input. It starts no process for a page, which is slow under emulation.
read -r _ path _ || exit
while read -r header && [ ${#header} -gt 1 ]; do :; done

start() {
  printf 'HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n' "$1" "$2"
}

page() {
  IFS= read -r line <"/www/$1"
  start '200 OK' $((${#line} + 1))
  printf '%s\n' "$line"
}

case ${path%%\?*} in
/) page index.html ;;
/cmdline) page cmdline ;;
/slow)
  start '200 OK' 20480
  second=0
  while [ $((second += 1)) -le 20 ]; do
    printf '%1023d\n' $second
    sleep 1
  done
  ;;
*) start '404 Not Found' 0 ;;
esac
