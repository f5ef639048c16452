# The default of 20 polls a second makes each step wait 200 ms.
history.transferProcessorMaxPollRPS:
  - value: 5000
system.enableActivityEagerExecution:
  - value: true
