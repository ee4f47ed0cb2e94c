if json=$(xenstore-read -R rumprun/cfg 2>/dev/null); then
  # The real one waits until the whole reply, with its header of 16 bytes, is in a ring of 1,024.
  [ ${#json} -le 1008 ] || fail "it would hang on a configuration of ${#json} bytes"
else
  json=$cmdline
fi
case $json in '{'*) ;; *) fail 'no JSON in rumprun/cfg or on the command line' ;; esac
printf %s "$json" >/www/config
case $json in *'}') ;; *) fail 'the JSON is cut short' ;; esac

if between '"blk":{' '}' "$json"; then
  between '"path":"' '"' "$value" || fail 'blk has no path'
  read_disk "/dev/$value"
fi

between '"net":{' '}' "$json" || fail 'the JSON has no net'
net=$value
field() { between "\"$1\":\"" '"' "$net" || fail "net has no $1"; }
for pair in if=xenif0 type=inet method=static; do
  field "${pair%=*}"
  [ "$value" = "${pair#*=}" ] || fail "net needs $pair"
done
field addr && address=$value
field mask && prefix=$value
field gw && serve "$address/$prefix" "$value"
