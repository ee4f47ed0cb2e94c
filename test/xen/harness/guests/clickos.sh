click=data/clickos/0

# As with the real one, a status written before now goes unnoticed.
xenstore-write $click/status Halted || fail 'cannot write to xenstore'
tries=0
until [ "$(xenstore-read $click/status)" = Running ]; do
  [ $((tries += 1)) -le 120 ] || fail 'nobody set the status to Running'
  sleep 0.5
done

xenstore-read $click/config_name >/dev/null || fail 'there is no config_name'
chunk=0
while xenstore-read -R $click/config/$chunk >/chunk 2>/dev/null; do
  [ "$(stat -c %s /chunk)" -le 512 ] || fail "chunk $chunk is over 512 bytes"
  cat /chunk >>/www/config
  chunk=$((chunk + 1))
done
[ $chunk -gt 0 ] || fail 'there is no configuration'

between 'define(' ');' "$(cat /www/config)" || fail 'the configuration defines nothing'
IFS=', ' read -r _ address _ prefix _ gateway _ mac <<END
$value
END
ip link show eth0 | grep -qi "ether $mac " || fail "'$mac' is not this guest's MAC address"
serve "$address/$prefix" "$gateway"
