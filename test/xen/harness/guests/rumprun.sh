case $cmdline in
'{'*) json=$cmdline ;;
*) json=$(xenstore-read -R rumprun/cfg) || fail 'no JSON on the command line or in rumprun/cfg' ;;
esac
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
