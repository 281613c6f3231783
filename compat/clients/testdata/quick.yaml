services:
  quick:
    image: busybox
    command: sh -c 'echo done; exit 3'
