"""BOINC's wire protocol, which the server and the volunteer share: messages, their XML, and code signing."""
