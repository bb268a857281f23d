metadata description = 'A new storage account with all that Stoker needs, the identity of its worker, and blob events.'

@description('Names the identity and the event topic.')
param name string

param location string

@description('A new account. The settings of an existing one would be replaced.')
@minLength(3)
@maxLength(24)
param accountName string

@description('Whether keys and connection strings work. Stoker needs neither, but a CMS or a registry may.')
param allowSharedKeyAccess bool

var schema = loadJsonContent('schema.json')
var roles = loadJsonContent('roles.json')
var media = 'media'

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: accountName
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_ZRS' }
  properties: {
    allowBlobPublicAccess: true // for media alone
    allowSharedKeyAccess: allowSharedKeyAccess
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }

  resource queueService 'queueServices' existing = { name: 'default' }
  resource tableService 'tableServices' existing = { name: 'default' }
  resource blobService 'blobServices' existing = { name: 'default' }
}

resource queues 'Microsoft.Storage/storageAccounts/queueServices/queues@2023-05-01' = [
  for queue in schema.queues: { parent: account::queueService, name: queue }
]

resource tables 'Microsoft.Storage/storageAccounts/tableServices/tables@2023-05-01' = [
  for table in schema.tables: { parent: account::tableService, name: table }
]

// No job writes these, so the worker gets no role on them.
resource applicationTables 'Microsoft.Storage/storageAccounts/tableServices/tables@2023-05-01' = [
  for table in schema.applicationTables: { parent: account::tableService, name: table }
]

resource containers 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-05-01' = [
  for container in schema.containers: {
    parent: account::blobService
    name: container
    properties: { publicAccess: container == media ? 'Blob' : 'None' }
  }
]

// Unlike a system-assigned identity, it has its roles before the first worker starts.
resource worker 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: name
  location: location
}

// Renewing a lease updates the message, which Message Processor does not allow.
resource queueRoles 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for (queue, i) in schema.queues: {
    scope: queues[i]
    name: guid(queues[i].id, worker.id, roles.queueDataContributor)
    properties: {
      principalId: worker.properties.principalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.queueDataContributor)
    }
  }
]

resource tableRoles 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for (table, i) in schema.tables: {
    scope: tables[i]
    name: guid(tables[i].id, worker.id, roles.tableDataContributor)
    properties: {
      principalId: worker.properties.principalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.tableDataContributor)
    }
  }
]

resource containerRoles 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for (container, i) in schema.containers: {
    scope: containers[i]
    name: guid(containers[i].id, worker.id, roles.blobDataContributor)
    properties: {
      principalId: worker.properties.principalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.blobDataContributor)
    }
  }
]

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' = {
  name: name
  location: location
  identity: { type: 'SystemAssigned' }
  properties: {
    source: account.id
    topicType: 'Microsoft.Storage.StorageAccounts'
  }
}

// On the account, since that is the resource that a subscription names as its destination.
resource topicRole 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: account
  name: guid(account.id, topic.id, roles.queueDataMessageSender)
  properties: {
    principalId: topic.identity.principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.queueDataMessageSender)
  }
}

resource mediaEvents 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = {
  parent: topic
  name: media
  properties: {
    eventDeliverySchema: 'EventGridSchema'
    filter: {
      // The last slash keeps out a container such as media-old.
      subjectBeginsWith: '/blobServices/default/containers/${media}/'
      includedEventTypes: ['Microsoft.Storage.BlobCreated', 'Microsoft.Storage.BlobDeleted']
    }
    deliveryWithResourceIdentity: {
      identity: { type: 'SystemAssigned' }
      destination: {
        endpointType: 'StorageQueue'
        properties: {
          resourceId: account.id
          queueName: queues[0].name
          queueMessageTimeToLiveInSeconds: -1 // never
        }
      }
    }
  }
  dependsOn: [queues, topicRole]
}

output clientId string = worker.properties.clientId
output principalId string = worker.properties.principalId
