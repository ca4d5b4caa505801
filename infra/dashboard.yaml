# Included by template.yaml: CloudFormation takes a dashboard only as a string.
DashboardBody:
  Fn::Sub: |
    {"widgets": [
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Runs by outcome", "region": "${AWS::Region}", "period": 300, "stat": "Sum", "stacked": true, "metrics": [
          ["Consort/${AWS::StackName}", "Runs", "Outcome", "complete"],
          ["Consort/${AWS::StackName}", "Runs", "Outcome", "partial"],
          ["Consort/${AWS::StackName}", "Runs", "Outcome", "length"],
          ["Consort/${AWS::StackName}", "Runs", "Outcome", "cancelled"],
          ["Consort/${AWS::StackName}", "Runs", "Outcome", "failed"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Time to first token", "region": "${AWS::Region}", "period": 300, "metrics": [
          ["Consort/${AWS::StackName}", "FirstToken", {"stat": "p50", "label": "p50"}],
          ["Consort/${AWS::StackName}", "FirstToken", {"stat": "p95", "label": "p95"}]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Tokens and cost", "region": "${AWS::Region}", "period": 300, "stat": "Sum", "metrics": [
          ["Consort/${AWS::StackName}", "Tokens"],
          ["Consort/${AWS::StackName}", "CostUsd", {"yAxis": "right"}]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Latency of each agent, p95", "region": "${AWS::Region}", "period": 300, "stat": "p95", "metrics": [
          ["Consort/${AWS::StackName}", "AgentLatency", "Agent", "orchestrator"],
          ["Consort/${AWS::StackName}", "AgentLatency", "Agent", "research"],
          ["Consort/${AWS::StackName}", "AgentLatency", "Agent", "rag"],
          ["Consort/${AWS::StackName}", "AgentLatency", "Agent", "code"],
          ["Consort/${AWS::StackName}", "AgentLatency", "Agent", "summarizer"],
          ["Consort/${AWS::StackName}", "AgentLatency", "Agent", "deep_research"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Failed attempts of each agent", "region": "${AWS::Region}", "period": 300, "stat": "Sum", "metrics": [
          ["Consort/${AWS::StackName}", "AgentErrors", "Agent", "orchestrator"],
          ["Consort/${AWS::StackName}", "AgentErrors", "Agent", "research"],
          ["Consort/${AWS::StackName}", "AgentErrors", "Agent", "rag"],
          ["Consort/${AWS::StackName}", "AgentErrors", "Agent", "code"],
          ["Consort/${AWS::StackName}", "AgentErrors", "Agent", "summarizer"],
          ["Consort/${AWS::StackName}", "AgentErrors", "Agent", "deep_research"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Share of the daily cost cap", "region": "${AWS::Region}", "period": 300, "stat": "Maximum", "metrics": [
          ["Consort/${AWS::StackName}", "DailyCostPercent"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Fallbacks and dead letters", "region": "${AWS::Region}", "period": 300, "stat": "Sum", "metrics": [
          ["Consort/${AWS::StackName}", "Fallbacks"],
          ["Consort/${AWS::StackName}", "DeadLetters"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Age of the oldest job", "region": "${AWS::Region}", "period": 300, "stat": "Maximum", "metrics": [
          ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${OrchestratorQueue.QueueName}"],
          ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${ResearchQueue.QueueName}"],
          ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${RagQueue.QueueName}"],
          ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${CodeQueue.QueueName}"],
          ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${SummarizerQueue.QueueName}"],
          ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${BackgroundQueue.QueueName}"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Depth of the dead-letter queues", "region": "${AWS::Region}", "period": 300, "stat": "Maximum", "metrics": [
          ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${OrchestratorDlq.QueueName}"],
          ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${ResearchDlq.QueueName}"],
          ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${RagDlq.QueueName}"],
          ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CodeDlq.QueueName}"],
          ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SummarizerDlq.QueueName}"],
          ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${BackgroundDlq.QueueName}"],
          ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${WatchdogDlq.QueueName}"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Workflow failures", "region": "${AWS::Region}", "period": 300, "stat": "Sum", "metrics": [
          ["AWS/States", "ExecutionsFailed", "StateMachineArn", "${IngestMachine}"],
          ["AWS/States", "ExecutionsTimedOut", "StateMachineArn", "${IngestMachine}"],
          ["AWS/States", "ExecutionsFailed", "StateMachineArn", "${ResearchMachine}"],
          ["AWS/States", "ExecutionsTimedOut", "StateMachineArn", "${ResearchMachine}"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Cold starts", "region": "${AWS::Region}", "period": 300, "stat": "Sum", "metrics": [
          ["Consort/${AWS::StackName}", "ColdStarts"]]}},
      {"type": "metric", "width": 8, "height": 6, "properties": {
        "title": "Server errors and throttles", "region": "${AWS::Region}", "period": 300, "stat": "Sum", "metrics": [
          ["AWS/ApiGateway", "5XXError", "ApiName", "${AWS::StackName}"],
          ["AWS/Lambda", "Throttles"]]}}
    ]}
