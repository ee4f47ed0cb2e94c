# Works on one request at a time, in the order of arrival. GET /work/MS waits that long, and answers with the Unix
# milliseconds at which the wait began. Any other path is a probe, and is answered at once. After SIGTERM it ends as soon
# as it has no client.
#
# It is in Perl because that starts in a few milliseconds. Neither nginx nor busybox can keep one queue in order, answer
# probes beside it and finish on SIGTERM.
use strict;
use Socket;
use Time::HiRes 'time';

my $is_ending;
$SIG{TERM} = sub { $is_ending = 1 };
$SIG{PIPE} = 'IGNORE';

my ($address, $port) = @ARGV;
socket(my $listener, PF_INET, SOCK_STREAM, 0) or die "socket: $!";
bind($listener, sockaddr_in($port, inet_aton($address))) or die "bind: $!";
listen($listener, 4096) or die "listen: $!";

# The clients whose request is not whole yet, in the order of arrival, and then those that wait. The first is at work.
my (@reading, @queue);

sub answer {
  my ($client, $body) = @_;
  syswrite $client->{socket}, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: ${\ length $body}\r\n\r\n$body";
  close $client->{socket};
}

# Returns whether there is more to read.
sub read_from {
  my ($client) = @_;
  sysread $client->{socket}, $client->{head}, 4096, length $client->{head} or return 0;
  return 1 if $client->{head} !~ /\r\n\r\n/;
  if ($client->{head} =~ m{^GET /work/([\d.]+) }) { push @queue, { %$client, seconds => $1 / 1000 } }
  else { answer $client, 'ok' }
  return 0;
}

while (1) {
  my $wait = $is_ending && !@reading ? 0 : 1;
  if (my $first = $queue[0]) {
    $first->{began} //= time;
    $wait = $first->{began} + $first->{seconds} - time;
    if ($wait <= 0) {
      answer shift @queue, sprintf '%.1f', 1000 * $first->{began};
      next;
    }
  }
  my $readable = '';
  vec($readable, fileno $_, 1) = 1 for $listener, map { $_->{socket} } @reading;
  my $found = select $readable, undef, undef, $wait;
  exit if $found == 0 && $is_ending && !@queue;
  next if $found <= 0;
  @reading = grep { !vec($readable, fileno $_->{socket}, 1) || read_from $_ } @reading;
  if (vec $readable, fileno $listener, 1 and accept my $socket, $listener) {
    push @reading, { socket => $socket, head => '' };
  }
}
