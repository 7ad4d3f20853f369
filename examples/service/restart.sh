#!/bin/sh
# Starts the service in the background, in place of the one that runs. `restart.sh stop` only stops it.
if [ -f service.pid ]; then
  pid=$(cat service.pid)
  # After a crash, its id may have gone to another process.
  ps -o args= -p "$pid" | grep -q service.py && kill "$pid"
  rm service.pid
fi
[ "${1:-}" = stop ] && exit 0
python3 -B service.py >>service.log 2>&1 </dev/null &
echo $! >service.pid
