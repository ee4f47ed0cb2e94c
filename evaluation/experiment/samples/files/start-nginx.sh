# nginx cannot read its port from the environment.
set -e
# A container's first process ignores a signal that it has no handler for.
trap 'exit 0' TERM
port=${EDGETIDE_PORT:-80}
case $EDGETIDE_ADDRESS in
  *:*) echo "listen [::]:$port ipv6only=off;" ;;
  *) echo "listen $port;" ;;
esac >/tmp/listen.conf
exec /usr/sbin/nginx -e stderr -c /etc/nginx/nginx.conf
